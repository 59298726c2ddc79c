"""From the tables that people have to `Photometry`: formats, then columns, then values."""
