"""Tables and badges made from reports."""
