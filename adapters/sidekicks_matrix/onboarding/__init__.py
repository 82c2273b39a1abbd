"""Matrix's steps of `init` and `doctor`."""
