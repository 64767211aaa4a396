"""Each module here is one topic, with a function `rows() -> Iterator[Row]`."""
