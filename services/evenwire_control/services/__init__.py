"""Services, their client keys, and whether their hosts have them in force."""
