"""The same three frames, as each tool writes them."""

# ruff: noqa: E501

import gzip

import pytest

from canwarden.capture.log import read_log
from canwarden.capture.options import ReadOptions
from canwarden.capture.source import Source
from canwarden.errors import InputError
from host_tests.capture.spelling import spell

FRAMES = ["0 1A0#01F2", "2000 18FEF100#0102030405060708", "10000 0D0#"]
EIGHT = "01 02 03 04 05 06 07 08"
COMMAS = EIGHT.replace(" ", ",")
PACKED = EIGHT.replace(" ", "")


def screen(*times):
    return (
        f" ({times[0]})  can0       1A0   [2]  01 F2\n"
        f" ({times[1]})  can0  18FEF100   [8]  {EIGHT}\n"
        f" ({times[2]})  can0       0D0   [0] \n"
    )


LOGS = {
    "candump": f"(5.000000) can0 1A0#01F2\n(5.002000) can0 18FEF100#{PACKED}\n(5.010000) can0 0D0#\n",
    "candump, direction": f"(5.0) vcan0 1a0#01f2 R\n(5.002) vcan0 18FEF100#{PACKED}_C T\n(5.01) vcan0 0D0# R\n",
    "screen": screen("1700000000.000000", "1700000000.002000", "1700000000.010000"),
    "screen, nanoseconds": screen("000.000000400", "000.001999500", "000.010000499"),
    "screen, wall clock": screen(
        "2026-02-28 23:59:59.999000", "2026-03-01 00:00:00.001", "2026-03-01 00:00:00.009"
    ),
    "screen, -x -a": " (1.000)  can0  RX - -  1A0   [2]  01 F2     '..'\n"
    f" (1.002)  can0  TX - -  18FEF100   [8]  {EIGHT}   '........'\n (1.010)  can0  RX - -  0D0   [0]   ''\n",
    "ASC": f"base hex timestamps absolute\n 1.0 1 1A0 Rx d 2 01 F2 Length = 1\n 1.002 1 18FEF100x Tx d 8 {EIGHT}\n"
    " 1.003 1 Statistic: D 0\n 1.010 1 D0 Rx d 0  Length = 10 BitCount = 12\n",
    "ASC, decimal": "base dec timestamps absolute\n 1.0 1 416 Rx d 2 1 242\n"
    " 1.002 1 419361024x Rx d 8 1 2 3 4 5 6 7 8\n 1.010 1 208 Rx d 0\n",
    "ASC, relative": f"base hex timestamps relative\n 1.0 1 1A0 Rx d 2 01 F2\n 0.002 1 18FEF100x Rx d 8 {EIGHT}\n"
    " 0.005 1 Statistic: D 0\n 0.003 1 D0 Rx d 0\n",
    "ASC, classic on an FD channel": " 1.0 CANFD 1 Rx 1A0 Name 0 0 2 2 01 F2 130000 130 0 0 0\n"
    f" 1.002 CANFD 1 Rx 18FEF100x 0 0 8 8 {EIGHT} 130000 130 200000 0 0\n 1.01 CANFD 1 Rx D0 0 0 0 0 9 9 40 0\n",
    "ASC, names": " 1.0 1 Speed Rx d 2 01 F2  Length = 1 BitCount = 2 ID = 416\n"
    f" 1.002 1 Cruise Rx d 8 {EIGHT}  ID = 419361024x\n 1.01 1 Door Rx d 0  Length = 1 ID = 208\n",
    "TRC 1.1": f";$FILEVERSION=1.1\n 1) 1.5 Rx 01A0 2 01 F2\n 2) 3.5 Rx 18FEF100 8 {EIGHT}\n 3) 11.5 Tx 00D0 0\n",
    "TRC 2.1": ";$FILEVERSION=2.1\n;$COLUMNS=O,T,B,I,d,L,D\n1.500 DT 1 01A0 Rx 2 01 F2\n"
    f"3.500 DT 1 18FEF100 Rx 8 {EIGHT}\n4.0 EV 1 a note\n11.500 DT 1 00D0 Rx 0\n",
    "CRTD": f"1.0 CXX a note\n1.0 1R11 1A0 01 F2\n1.002 1T29 18FEF100 {EIGHT}\n1.01 1R11 0D0\n",
    "home-made": f"ready\n100 0x1A0: 1 F2\n102 0x18FEF100: {EIGHT}\n110 0xD0:\n",
    "python-can CSV": "timestamp,arbitration_id,extended,remote,error,dlc,data\n"
    "1.0,0x1a0,0,0,0,2,AfI=\n1.0019999999,0x18fef100,1,0,0,8,AQIDBAUGBwg=\n1.01,0xd0,0,0,0,0,\n",
    "SavvyCAN": "Time Stamp,ID,Extended,Dir,Bus,LEN,D1,D2,D3,D4,D5,D6,D7,D8\n"
    f"1000,000001A0,false,Rx,0,2,01,F2,00,00,00,00,00,00,\n3000,18FEF100,true,Rx,0,8,{COMMAS},\n"
    "11000,000000D0,false,Rx,0,0,\n",
    "libpanda": f"Time,Bus,MessageID,Message,MessageLength\n1.0,0,416,01f2,2\n1.002,0,419361024,{PACKED},8\n"
    "1.01,0,208,,0\n",
    "Survival, attack-free": f"1.0,01A0,2,01 F2\n1.002,18FEF100,8,{EIGHT}\n1.01,00D0,0,\n",
    "ReCAN": f"1.0,can0,1A0,2,0000000111110010\n1.002,can0,18FEF100,8,{int(PACKED, 16):064b}\n1.01,can0,0D0,0,\n",
    "spreadsheet": f"My drive;;\n\nTime [ms];Note;CAN-ID;Payload\n1,5;a;0x1A0;01 F2\n;;;\n"
    f'3,5;"b; c";0x18FEF100;{EIGHT}\n11,5;;0xD0;\n',
    "quoted, reordered": f'"DATA","ID (hex)","TIME (s)"\n"01F2","1A0","1,0"\n"{PACKED}","18FEF100","1,002"\n'
    '"","D0","1,01"\n',
    "decimal bytes": "micros\tid (dec)\tb0\tb1\tb2\tb3\tb4\tb5\tb6\tb7\n0\t416\t1\t242\n"
    "2000\t419361024\t1\t2\t3\t4\t5\t6\t7\t8\n10000\t208\n",
    "dates": f"timestamp,id,data\n2026-03-01T10:00:00Z,1A0,01:F2\n2026-03-01T10:00:00.002Z,18FEF100,{PACKED}\n"
    "2026-03-01T10:00:00.01Z,0D0,\n",
    "a row number and a name": f"ID,time_s,CAN ID,Label,Data\n1,0,1A0,Speed,01F2\n2,.002,18FEF100,Cruise,{PACKED}\n"
    "3,1E-2,0D0,Door,\n",
}
SAVINGS = {
    "plain": str.encode,
    "gzipped": lambda text: gzip.compress(text.encode()),
    "Windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "Macintosh": lambda text: text.replace("\n", "\r").encode(),
    "empty lines, no last end": lambda text: ("\n" + text.replace("\n", "\n\n")).rstrip("\n").encode(),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("name", LOGS)
def test_each_format_gives_the_same_frames(saved, name, saving):
    log = read_log(Source(saved(SAVINGS[saving](LOGS[name]))), ReadOptions())
    assert spell(log.capture) == FRAMES
    assert len(log.skipped_lines) == (name == "home-made")


def test_candump_deltas_are_added_up(load, notices):
    steps = [0, 200, 900, 300, 250, 7000, 210]
    capture = load("".join(f" (000.{step:06})  can0  100   [1]  00\n" for step in steps))
    assert capture.t_us.tolist() == [0, 200, 1100, 1400, 1650, 8650, 8860]
    assert "-td" in notices[0]


def test_a_trailing_label_marks_attacks_and_a_direction_does_not(load):
    assert load("(0.0) can0 100#01 False\tFalse\n(0.1) can0 100#02 1\tFalse\n").labels.tolist() == [
        False,
        True,
    ]
    assert load("(0.0) can0 100#01 R\n(0.1) can0 100#02 T\n").labels is None


def test_ragged_rows_under_a_header_keep_their_label(load):
    header = "Timestamp,CAN ID,DLC," + "".join(f"DATA [{n}]," for n in range(8)) + "Flag\n"
    assert spell(load(header + "1.0,0100,1,0A,T\n1.1,0100,1,0B,00,00,00,00,00,00,00,R\n")) == [
        "0 100#0A*",
        "100000 100#0B",
    ]


@pytest.mark.parametrize(
    "text",
    [
        " (0.0)  can0  100   [3]  remote request\n",
        " 0.0 1 100 Rx r 3 Length = 5\n",
        " 0.0 CANFD 1 Rx 100 0 0 3 0 140000 73 200050 7a60\n",
        "Timestamp: 0.0   ID: 0100    100    DLC: 3\n",
        ";$FILEVERSION=2.0\n 1 0.0 RR 0100 Rx 3\n",
        "time_s,id,rtr,dlc,data\n0,0x100,1,3,\n",
    ],
)
def test_remote_frames(load, text):
    assert spell(load(text)) == ["0 100#R3"]


def test_byte_columns_go_by_their_numbers(load):
    assert spell(load("D3,D2,time_s,D1,id\n03,02,0,01,1A0\n,0B,1,0A,1A0\n")) == [
        "0 1A0#010203",
        "1000000 1A0#0A0B",
    ]


def test_a_row_without_its_time_or_its_last_cell_is_no_frame(load):
    assert len(load("timestamp,arbitration_id,data_field\n5.0,100,01\n,100,02\n5.2,100\n")) == 1


def test_common_column_names_do_not_settle_the_units(load):
    with pytest.raises(InputError, match="--id-base"):
        load("Timestamp,CAN_ID,DLC,Data0\n1.5,790,1,5\n1.6,399,1,254\n")


def test_a_length_code_above_8_means_8_bytes(load):
    assert spell(load(f" 1.0 1 3FF Tx d D {EIGHT}  Length = 1\n")) == [f"0 3FF#{PACKED}"]


def test_an_id_too_wide_for_11_bits_has_29(load, notices):
    assert spell(load("(0.0) can0 FFF#00\n")) == ["0 00000FFF#00"]
    assert "0xFFF" in notices[0]


def test_an_ambiguous_id_base_is_asked_for(load):
    table = "time_s,id,data\n0.0,256,AA\n0.1,512,BB\n"
    with pytest.raises(InputError, match="--id-base"):
        load(table)
    assert load(table, id_base=10).ids.tolist() == [256, 512]
    assert load(table, id_base=16).ids.tolist() == [0x256, 0x512]


def test_an_ambiguous_time_unit_is_asked_for(load):
    table = "time,id,data\n0,1A0,AA\n500,1A0,BB\n"
    with pytest.raises(InputError, match="--time-unit ms or --time-unit us"):
        load(table)
    assert load(table, time_unit="ms").t_us.tolist() == [0, 500_000]


def test_the_only_plausible_time_unit_is_taken_with_a_notice(load, notices):
    assert load("time,id,data\n0.001,1A0,AA\n0.0015,1A0,BB\n").t_us.tolist() == [1000, 1500]
    assert "--time-unit" in notices[0]


def test_times_stay_exact_beyond_the_precision_of_a_float(load):
    assert load("(99999999999.000001) can0 100#\n").t_us.tolist() == [99_999_999_999_000_001]


def test_frames_without_a_channel_are_not_merged_into_a_named_one(load):
    crtd = "1.0 R11 100 01\n1.1 2R11 100 02\n"
    assert [load(crtd, channel=bus).payloads.tolist() for bus in (1, 2)] == [[1], [2]]
    assert len(load("time_s,bus,id,data\n0,,1A0,01\n1,a,1A0,02\n", channel="a")) == 1


@pytest.mark.parametrize("column", ["Bus ID", "CAN Channel", "Channel No.", "Network", "Port"])
def test_buses_are_not_merged_whatever_their_column_is_called(load, column):
    with pytest.raises(InputError, match="2 buses"):
        load(f"Time (s),{column},ID,Data\n1.0,1,0D0,01\n1.1,2,0D0,01\n")


def test_a_channel_counts_before_a_port(load):
    with pytest.raises(InputError, match="2 buses"):
        load("Time (s),Port,Channel,ID,Data\n1.0,COM3,1,0D0,01\n1.1,COM3,2,0D0,01\n")


@pytest.mark.parametrize(
    ("header", "row", "frame"),
    [
        ("ID (hex),D0 (dec),D1 (dec)", "0D0,12,45", "0D0#0C2D"),
        ("ID (dec),D0 (hex),D1 (hex)", "208,12,45", "0D0#1245"),
        ("ID (dec),Hex Data", "208,12 45", "0D0#1245"),
    ],
)
def test_the_stated_base_of_the_data_counts(load, header, row, frame):
    assert spell(load(f"Time (s),{header}\n1.0,{row}\n")) == [f"0 {frame}"]


@pytest.mark.parametrize("word", ["Attack-free", "No attack", "legitimate", "OK"])
def test_words_for_clean_traffic_mark_no_attack(load, word):
    capture = load(f"Time (s),ID,Data,Label\n1.0,0D0,01,{word}\n1.1,0D0,01,DoS\n")
    assert capture.labels.tolist() == [False, True]


def test_whole_milliseconds_under_the_interchange_header_are_not_seconds(load, notices):
    rows = "".join(f"{10 * row},100,01\n" for row in range(101))
    assert load("timestamp,arbitration_id,data_field\n" + rows).duration_s == 1
    assert "in ms" in notices[0]


@pytest.mark.parametrize(
    "times",
    [
        ("1/2/2021 11:59:59.995 AM", "1/2/2021 12:00:00.005 PM"),
        ("12:59:59.995 pm", "1:00:00.005 pm"),
        ("2021-01-01T10:00:00.000-05:00", "2021-01-01T10:00:00.010-05:00"),
        ("2021-01-01 10:00:00.000 +0100", "2021-01-01 10:00:00.010 +0100"),
        ("23:59:59.995", "00:00:00.005"),  # midnight
        ("4294.962296", "0.005000"),  # a 32-bit count of microseconds wraps
    ],
)
def test_clock_times_keep_their_spacing(load, times):
    capture = load("Time (s),ID,Data\n" + "".join(f"{time},0D0,01\n" for time in times))
    assert spell(capture) == ["0 0D0#01", "10000 0D0#01"]
