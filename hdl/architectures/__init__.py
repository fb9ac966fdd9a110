"""Block diagrams, each written as a function that builds an arithmetic graph."""
