"""What single agents need beyond ACP and the keys of the catalog. An entry of the catalog names its class."""
