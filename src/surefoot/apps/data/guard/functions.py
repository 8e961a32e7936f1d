"""The functions that a query may call: those that only compute.

A read-only transaction still lets a function read files, run SQL given as text, sleep, or end other sessions.
The ordinary ones that sqlglot knows by name are allowed, with these besides. A database's own routines are not.
"""

import re

from sqlglot import Dialect, exp

from surefoot.apps.data.guard.refusal import Refused
from surefoot.apps.data.guard.text import GRAMMARS

_COMPUTING = frozenset(
    re.findall(
        r"\w+",
        """
        adddate addtime age all array_dims array_fill array_lower array_ndims array_positions array_replace
        array_to_json array_upper bin bin_to_uuid clock_timestamp conv convert_from convert_to crc32 curdate
        current_date current_time current_timestamp curtime date date_subtract daterange datetime degrees div enum_range
        export_set field from_days gcd generate_subscripts get_format inet6_aton inet6_ntoa inet_aton inet_ntoa
        int4range int8range interval isempty isfinite isnull json json_agg json_array json_array_elements
        json_array_elements_text json_array_length json_arrayagg json_build_array json_build_object json_contains
        json_contains_path json_depth json_each json_each_text json_error_position json_exists json_insert json_length
        json_merge json_merge_patch json_merge_preserve json_object json_object_keys json_overlaps json_patch
        json_pretty json_query json_quote json_replace json_search json_to_record json_to_recordset json_tree
        json_typeof json_unquote json_valid json_value jsonb jsonb_agg jsonb_array_elements jsonb_array_elements_text
        jsonb_array_length jsonb_build_array jsonb_build_object jsonb_each jsonb_each_text jsonb_extract_path
        jsonb_extract_path_text jsonb_insert jsonb_object jsonb_object_keys jsonb_path_exists jsonb_path_match
        jsonb_path_query jsonb_path_query_array jsonb_path_query_first jsonb_pretty jsonb_set jsonb_strip_nulls
        jsonb_to_record jsonb_to_recordset jsonb_typeof julianday lcm likelihood likely localtime localtimestamp
        lower_inc make_set make_timestamptz makedate masklen microsecond min_scale now num_nonnulls num_nulls numrange
        nvl oct octet_length ord period_add period_diff pg_typeof phraseto_tsquery plainto_tsquery point printf quote
        quote_ident quote_literal radians regexp_match regexp_matches regexp_split_to_array regexp_split_to_table row
        row_to_json scale sec_to_time sha224 similar_escape similar_to_escape similarity some
        st_area st_asgeojson st_astext st_contains
        st_distance_sphere st_dwithin st_geomfromtext st_intersects st_length st_within statement_timestamp strcmp
        string_to_table subdate subtime sysdate time time_format time_to_sec timediff timeofday timezone to_json
        to_jsonb to_seconds to_tsquery to_tsvector total transaction_timestamp trim_scale ts_headline ts_rank ts_rank_cd
        tsrange tstzrange unaccent unistr unix_timestamp unixepoch unlikely upper_inc uuid_to_bin websearch_to_tsquery
        weekday word_similarity yearweek zeroblob
        """,
    )
)
# sqlglot leaves one of its own unparsed where it cannot model the arguments.
_ALLOWED = _COMPUTING | {
    name.lower() for each in GRAMMARS.values() for name in Dialect.get_or_raise(each).parser_class.FUNCTIONS
}


def may_be_called(name: str) -> bool:
    return name.lower() in _ALLOWED


def check_call(call: exp.Func) -> None:
    if isinstance(call, exp.NextValueFor):
        raise Refused("Taking a sequence's next value is a change.")
    name, parent = call.name if isinstance(call, exp.Anonymous) else "", call.parent
    is_qualified = isinstance(parent, exp.Dot) and parent.expression is call and parent.this.name != "pg_catalog"
    if is_qualified or (isinstance(parent, exp.Table) and parent.db not in ("", "pg_catalog")):
        raise Refused("A schema's own functions cannot be called. Use a view instead.", name or call.sql_name())
    if isinstance(call, exp.Anonymous) and not may_be_called(name):
        raise Refused(f'The function "{name}" is not among those that a query may call.', name)
