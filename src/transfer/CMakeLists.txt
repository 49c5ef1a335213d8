target_sources(addgsi_core PRIVATE budget.c pacer.c side.c window.c reply.c tally.c spill.c)
target_sources(addgsi_core PRIVATE segments.c page.c probe.c scan.c writer.c pump.c)
target_sources(addgsi_core PRIVATE census.c frequent.c survey.c)
target_sources(addgsi_core PRIVATE index_count.c index_suspects.c)
