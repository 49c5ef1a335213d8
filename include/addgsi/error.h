/* How add-gsi reports a failure: a code for the program and a message for the person. */
#ifndef ADDGSI_ERROR_H
#define ADDGSI_ERROR_H

enum gsi_code {
    GSI_OK,
    GSI_E_USAGE,       /* an option is wrong, or contradicts the table */
    GSI_E_FILE,        /* a file that the user named cannot be understood */
    GSI_E_CREDENTIALS, /* no usable identity or Region */
    GSI_E_NETWORK,     /* the endpoint cannot be reached, or does not speak DynamoDB */
    GSI_E_SERVICE,     /* the service refused a request; see aws_type */
    GSI_E_STATE,       /* saved state cannot be read or written */
    GSI_E_SYSTEM,      /* this machine failed, such as with a full disk */
    GSI_E_DATA,        /* tables differ, or items could not be copied or indexed */
    GSI_E_REFUSED,     /* going on could do harm */
    GSI_E_CONSENT,     /* the change needs consent and did not get it */
    GSI_E_BUSY,        /* another run holds this migration */
    GSI_E_PENDING,     /* plan --check found changes to make */
    GSI_E_TIME_LIMIT,  /* stopped by the time limit; the same request continues */
    GSI_E_CANCELLED,   /* stopped by gsi_run_cancel; the same request continues */
};

/* Zeroed, it means no error. Branch on `code` and `aws_type`, never on `message`. */
struct gsi_error {
    enum gsi_code code;
    int http_status;
    char aws_type[64];  /* such as "AccessDeniedException", or empty */
    char message[2048]; /* valid UTF-8; may quote names and keys, control characters included */
};

/* The code's name in reports, such as "refused". */
const char *gsi_code_name(enum gsi_code code);

/* The exit status of the add-gsi command for this code; 130 for GSI_E_CANCELLED. */
int gsi_code_exit_status(enum gsi_code code);

#endif
