"""Results that pass between people: checking them, merging them, and placing an agent among them."""
