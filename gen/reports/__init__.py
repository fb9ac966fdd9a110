"""Pages and pictures that help a user judge a design or choose between several."""
