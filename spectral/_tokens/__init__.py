"""Token data: reading it in bounded memory, leaving out what is no token, and counting its pairs."""
