"""Why a case failed: the clause to charge, the smallest input, and the cause."""
