/* What a person sees and hears: the display, the LED and the buzzer. docs/kit.md explains them. */
#ifndef APP_PANEL_H
#define APP_PANEL_H

void panel_start(void);
void panel_tick(void);

/* For when the crystal does not start, and nothing that needs time can work. */
void panel_show_dead_clock(void);

#endif
