/* A W25Q serial flash. Programming and erasing only start here: the chip finishes them alone. */
#ifndef BOARD_SPI_FLASH_H
#define BOARD_SPI_FLASH_H

#include <stdbool.h>
#include <stdint.h>

#define SPI_FLASH_PAGE_BYTES 256U
#define SPI_FLASH_SECTOR_BYTES 4096U
#define SPI_FLASH_ERASED 0xFFU

/* Returns false if no chip answers. Waits for an erase that was under way at reset. */
bool spi_flash_start(void);

/* No other call is allowed while this is true. */
bool spi_flash_is_busy(void);

void spi_flash_read(uint32_t address, void *bytes, uint32_t size);

/* These return false if the chip takes no writes yet, as in its first 10 ms of power.
 * The bytes to program must be erased, and lie within one page. */
bool spi_flash_program(uint32_t address, const void *bytes, uint32_t size);
bool spi_flash_erase_sector(uint32_t address);

#endif
