"""The number formats that Excel's files refer to by number alone."""

# Some follow the settings of whoever opens the file. For those, a date is written in the one order that cannot be
# misread, and an amount has no currency sign.
_DATE = "yyyy-mm-dd"
_WHOLE, _CENTS = "#,##0;(#,##0)", "#,##0.00;(#,##0.00)"

BUILT_IN_FORMATS = {
    1: "0",
    2: "0.00",
    3: "#,##0",
    4: "#,##0.00",
    **dict.fromkeys((5, 6, 37, 38), _WHOLE),
    **dict.fromkeys((7, 8, 39, 40), _CENTS),
    9: "0%",
    10: "0.00%",
    11: "0.00E+00",
    12: "# ?/?",
    13: "# ??/??",
    **dict.fromkeys((14, 27, 28, 29, 30, 31, 36, 50, 51, 52, 53, 54, 57, 58), _DATE),
    15: "d-mmm-yy",
    16: "d-mmm",
    17: "mmm-yy",
    18: "h:mm AM/PM",
    19: "h:mm:ss AM/PM",
    **dict.fromkeys((20, 32, 34, 55), "h:mm"),
    **dict.fromkeys((21, 33, 35, 56), "h:mm:ss"),
    22: f"{_DATE} h:mm",
    **dict.fromkeys((41, 42), f"{_WHOLE};-"),
    **dict.fromkeys((43, 44), f"{_CENTS};-"),
    45: "mm:ss",
    46: "[h]:mm:ss",
    47: "mm:ss.0",
    48: "##0.0E+0",
    49: "@",
}
