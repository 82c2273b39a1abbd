"""End-to-end encryption. nio does Olm and Megolm; what is sent, stored and retried, and when, is decided here."""
