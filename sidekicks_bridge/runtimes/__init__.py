"""The places where agents run, behind one interface."""
