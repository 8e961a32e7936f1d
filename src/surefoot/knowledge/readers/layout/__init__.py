"""From words and rules on a page to paragraphs and tables in reading order, by geometry alone."""
