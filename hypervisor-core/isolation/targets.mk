test-isolation bench-isolation: guest-image
