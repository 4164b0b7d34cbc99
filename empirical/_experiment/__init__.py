"""A prediction put to the test: predict, train and judge."""
