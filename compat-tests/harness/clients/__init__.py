"""Stock clients, and the test suites that come with them."""
