"""Word and PowerPoint files, and the archive of XML parts that they share with Excel's."""
