"""What is to be trained, and which extra that needs. Nothing here loads torch."""
