/* The formats of JSON Schema, each as a regular expression. Where a standard has corners that validators disagree on,
 * such as leap seconds or quoted mailboxes, they are left out. */
#include "text/grammar/sources.h"

#include <string.h>

#define HEX "[0-9a-fA-F]"
#define UUID(version, variant) HEX "{8}-" HEX "{4}-" version HEX "{3}-" variant HEX "{3}-" HEX "{12}"

#define YEAR "(\\d{3}[1-9]|\\d\\d[1-9]0|\\d[1-9]00|[1-9]000)"
#define FOURS "(0[48]|[2468][048]|[13579][26])"
#define DAY "((0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
#define DATE "(" YEAR "-" DAY "|(\\d\\d" FOURS "|" FOURS "00)-02-29)"
#define CLOCK "([01]\\d|2[0-3]):[0-5]\\d"
#define TIME CLOCK ":[0-5]\\d(\\.\\d{1,9})?(Z|[+-]" CLOCK ")"
#define N "\\d{1,6}"
#define DURATION_DATE "(" N "Y(" N "M)?(" N "D)?|" N "M(" N "D)?|" N "D)"
#define DURATION_TIME "T(" N "H(" N "M)?(" N "S)?|" N "M(" N "S)?|" N "S)"
#define DURATION "P(" DURATION_DATE "(" DURATION_TIME ")?|" DURATION_TIME "|" N "W)"

#define OCTET "(25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)"
#define IPV4 "(" OCTET "\\.){3}" OCTET
#define H16 HEX "{1,4}"
#define GROUPS(counts) "(" H16 ":){" counts "}"
#define UP_TO(count) "(" GROUPS("0," count) H16 ")?::"
#define LS32 "(" H16 ":" H16 "|" IPV4 ")"
/* clang-format off */
#define IPV6 "((" GROUPS("6") "|::" GROUPS("5") "|" UP_TO("0") GROUPS("4") "|" UP_TO("1") GROUPS("3") "|" \
             UP_TO("2") GROUPS("2") "|" UP_TO("3") GROUPS("1") "|" UP_TO("4") ")" LS32 "|" UP_TO("5") H16 "|" UP_TO("6") ")"
/* clang-format on */

#define LABEL "[a-zA-Z0-9]([a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?"
#define ATOM "[\\w!#$%&'*+/=?^`{|}~-]+"

/* RFC 3986. */
#define URI_CHARACTER(more) "([\\w.~!$&'()*+,;=" more "-]|%" HEX HEX ")"
#define HOST "(\\[" IPV6 "\\]|" URI_CHARACTER("") "*)"
#define AUTHORITY "//(" URI_CHARACTER(":") "*@)?" HOST "(:\\d*)?"
#define SEGMENTS "(/" URI_CHARACTER(":@") "*)*"
#define PATH(first) "(" AUTHORITY SEGMENTS "|/(" URI_CHARACTER(":@") "+" SEGMENTS ")?|" first "+" SEGMENTS ")?"
#define QUERY "(\\?" URI_CHARACTER(":@/?") "*)?(#" URI_CHARACTER(":@/?") "*)?"
#define URI "[a-zA-Z][a-zA-Z0-9+.-]*:" PATH(URI_CHARACTER(":@")) QUERY

#define ANY "[^]*"

static const struct {
    const char *name, *pattern;
} formats[] = {
    {"date", DATE},
    {"time", TIME},
    {"date-time", DATE "T" TIME},
    {"duration", DURATION},
    {"email", ATOM "(\\." ATOM ")*@" LABEL "(\\." LABEL ")+"},
    {"hostname", "(?=.{1,253}$)" LABEL "(\\." LABEL ")*"},
    {"ipv4", IPV4},
    {"ipv6", IPV6},
    {"ipvanyaddress", IPV4 "|" IPV6},
    {"uri", URI},
    {"uri-reference", URI "|" PATH(URI_CHARACTER("@")) QUERY},
    {"json-pointer", "(/([^/~]|~[01])*)*"},
    {"uuid", UUID(HEX, HEX)},
    {"uuid1", UUID("1", "[89abAB]")},
    {"uuid3", UUID("3", "[89abAB]")},
    {"uuid4", UUID("4", "[89abAB]")},
    {"uuid5", UUID("5", "[89abAB]")},
    {"uuid7", UUID("7", "[89abAB]")},
    {"base64", "([a-zA-Z0-9+/]{4})*([a-zA-Z0-9+/]{2}==|[a-zA-Z0-9+/]{3}=)?"},
    {"binary", ANY},
    {"password", ANY},
    {"path", ANY},
    {"file-path", ANY},
    {"directory-path", ANY},
};

bool rmt_term_format(rmt_terms *pool, const char *name, rmt_term *term) {
    for (size_t i = 0; i < RMT_COUNT(formats); i++)
        if (strcmp(name, formats[i].name) == 0) {
            *term = rmt_term_pattern(pool, formats[i].pattern, strlen(formats[i].pattern), false);
            return true;
        }
    return false;
}
