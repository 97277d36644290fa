/* An HD44780 display of two lines. It is slow, so each tick sends it one byte. */
#ifndef BOARD_LCD_H
#define BOARD_LCD_H

#define LCD_COLUMNS 16U
#define LCD_CHARACTERS (2U * LCD_COLUMNS)

void lcd_start(void);

/* Set the text: both lines, one after the other, with no terminator. */
void lcd_show(const char text[LCD_CHARACTERS]);

/* Take the next step of initialisation, or of changing the display into the text. */
void lcd_tick(void);

#endif
