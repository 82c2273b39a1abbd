"""`sidekicks-bridge demo`: a private chat server, the real bridge, and a chat in the terminal."""
