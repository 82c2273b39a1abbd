"""The connection to a platform, which room reaches which agents, and who may use them."""
