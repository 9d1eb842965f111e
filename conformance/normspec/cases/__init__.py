"""Cases: their structure, how it is drawn, and the values that fill it."""
