/* What the kit and the PC say to each other. */
#ifndef APP_PROTOCOL_H
#define APP_PROTOCOL_H

/* Send what is due, most important first, and obey at most one command. */
void protocol_tick(void);

#endif
