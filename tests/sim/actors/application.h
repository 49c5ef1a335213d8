/* The application, and the stranger who tries out the new table. Both write straight to the service. */
#ifndef SIM_ACTORS_APPLICATION_H
#define SIM_ACTORS_APPLICATION_H

#include "service/request.h"

/* Chooses its habits, and fills the source. It is then stopped, and set to use the source. */
void application_begin(void);

/* Whether it writes items that the target rejects. */
void application_choose_bad_items(void);

void application_start(void);
void application_stop(void);
bool application_is_running(void);

/* It stays running or stopped. */
void application_move_to(const char *table);
bool application_uses(const char *table);

/* A part of the application that nobody thinks of. It stays on the table that is the source when it starts.
 */
void forgotten_writer_start(void);
void forgotten_writer_stop(void);

/* Makes only a few writes in this time, so that days are cheap. */
void application_idle_for(micros length);

/* Corrects every item that the target would reject. With `for_good` it writes no such item again. */
void application_correct_items(bool for_good);

/* Also takes the signatures off the source's items, as far as it may write there. */
void application_stop_signing(void);

/* Writes to the target, under keys of the source and under others. */
void write_foreign_items(enum author author, int count);

/* The stranger deletes an item of the target, and the application then updates it in the source. */
void delete_foreign_item(void);

/* Gives the target some of the source's items, as an earlier copy would have. */
void copy_some_items(void);

#endif
