target_sources(addgsi_core PRIVATE advice.c checks.c estimate.c finding.c identity.c permissions.c plan.c steps.c)
