"""A room's notes, which every session in that room is given."""
