import nova.tests.functional  # noqa: F401  (Nova's fixtures choose how threads run, so they go first.)
