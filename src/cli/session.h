/* One run on its own loop: its events go to the console and the log, and signals stop it. */
#ifndef CLI_SESSION_H
#define CLI_SESSION_H

#include <addgsi/addgsi.h>

/* Takes over `request`, and returns the exit status. */
int cli_session_run(struct gsi_request *request);

/* Reports a failure from before any run, and returns the exit status. */
int cli_session_refuse(bool json, enum gsi_code code, const char *message);

#endif
