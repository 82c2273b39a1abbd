"""The search index is written in each database's own SQL, so the tables' metadata does not have it."""

WITHOUT_THE_SEARCH_INDEX = {"include_name": lambda name, *_: not (name or "").startswith("transcript_words")}
