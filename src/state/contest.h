/* What to do on finding that another run holds the lease. */
#ifndef GSI_STATE_CONTEST_H
#define GSI_STATE_CONTEST_H

enum gsi_contest {
    GSI_CONTEST_REFUSE,   /* fail with GSI_E_BUSY if the holder is still renewing its lease */
    GSI_CONTEST_HANDOVER, /* the same, but a holder that has offered to yield is asked to, and waited for */
    GSI_CONTEST_WAIT,     /* wait for any holder */
};

#endif
