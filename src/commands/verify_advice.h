/* What to do about two tables that differ. That depends on which of them is in service. */
#ifndef GSI_COMMANDS_VERIFY_ADVICE_H
#define GSI_COMMANDS_VERIFY_ADVICE_H

#include "rebuild/admission.h"

/* A new string of whole sentences, less the last full stop. `admission` has been read. */
char *gsi_verify_advice(const struct gsi_run *run, const struct gsi_write_admission *admission);

#endif
