"""Generated scenarios, played on two routers and compared in what the contract fixes."""
