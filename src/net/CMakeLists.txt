target_sources(addgsi_core PRIVATE http.c multi.c process.c)
