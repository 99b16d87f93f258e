"""Learning the second look's score from self-made uploads."""
