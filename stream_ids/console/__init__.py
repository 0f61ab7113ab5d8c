"""The analyst's web page."""
