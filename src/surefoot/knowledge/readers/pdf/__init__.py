"""PDF files. Only this package calls pdfium."""
