"""Build a whole network as logic, spending its tolerance where that saves the most cells."""
