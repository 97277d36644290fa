/* How the kit is wired: an STM32F103C8T6 with an 8 MHz and a 32.768 kHz crystal, such as a Blue Pill.
 * For other wiring, edit a copy and pass it to `canwarden build --pins`. */
#ifndef BOARD_PINS_H
#define BOARD_PINS_H

#define PA(number) (number)
#define PB(number) (16U + (number))
#define PC(number) (32U + (number))

/* The CAN transceiver. The chip offers one other pair: PA(11) and PA(12), which USB also uses. */
#define PIN_CAN_RX PB(8)
#define PIN_CAN_TX PB(9)

/* USART1, where the ROM bootloader also listens. These cannot move. */
#define PIN_UART_TX PA(9)
#define PIN_UART_RX PA(10)

/* A W25Q flash on SPI1. Only its chip select can move. */
#define PIN_FLASH_SELECT PA(4)
#define PIN_FLASH_SCK PA(5)
#define PIN_FLASH_MISO PA(6)
#define PIN_FLASH_MOSI PA(7)

/* An HD44780 16x2 display in 4-bit mode, with R/W tied to ground. */
#define PIN_LCD_RS PB(10)
#define PIN_LCD_E PB(11)
#define PIN_LCD_D4 PB(12)
#define PIN_LCD_D5 PB(13)
#define PIN_LCD_D6 PB(14)
#define PIN_LCD_D7 PB(15)

/* All of these are on when high. The buzzer makes its own tone. */
#define PIN_LED_RED PA(0)
#define PIN_LED_GREEN PA(1)
#define PIN_LED_BLUE PA(2)
#define PIN_BUZZER PA(3)
#define PIN_ALARM PB(0) /* tells a neighbouring ECU that an alarm is on */

#endif
