// A worker whose vitest was killed would go on, and keep its peers alive. Once it exits, their reapers end them.
process.once("disconnect", () => process.exit(1));
