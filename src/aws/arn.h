/* The fields of arn:PARTITION:SERVICE:REGION:ACCOUNT:RESOURCE. */
#ifndef GSI_AWS_ARN_H
#define GSI_AWS_ARN_H

#include "base/buf.h"

enum gsi_arn_field {
    GSI_ARN_PARTITION = 1,
    GSI_ARN_SERVICE,
    GSI_ARN_REGION,
    GSI_ARN_ACCOUNT,
    GSI_ARN_RESOURCE
};

static inline bool gsi_is_arn(const char *text)
{
    return gsi_after(text, "arn:") != NULL;
}

/* Points into `arn`. Empty if the field is missing. */
static inline struct gsi_span gsi_arn_field(const char *arn, enum gsi_arn_field field)
{
    for (unsigned skipped = 0; skipped < field; skipped++) {
        arn += strcspn(arn, ":");
        arn += *arn == ':';
    }
    return (struct gsi_span){arn, strcspn(arn, ":")};
}

#endif
