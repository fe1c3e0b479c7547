"""What test_templates.py renders: small cases of the language, and conversations for real templates."""

VARIABLES = {
    "s": "  Héllo, wörld 😀\n",
    "n": [3, 1, 2],
    "d": {"b": 1, "A": [True, None, 1.5], "items": "key", "é": {}},
    "people": [{"name": "bo", "age": 30}, {"name": "Al", "age": 30, "pet": {"kind": "cat"}}, {"name": "cy", "age": 4}],
    "odd": 'it\'s "q" \\ \t\r\n\0\x7f\xa0\u200b\u2028<&>é😀',
    "reals": [0.0, -0.0, 1.0, 0.1, 1e15, 1e16, 1.5e-4, 1e-5, 123456789.123456789, 5e-324, 1.7976931348623157e308],
}

# Each line is an expression, rendered by itself. Many of them fail in Python, and then must fail here.
EXPRESSIONS = r"""
1 + 2 * 3 - 4 / 8, 7 // 2, -7 // 2, 7 % -3, -7 % 3, 7.5 // 2, -7.5 % 2, 2 ** 10, 2 ** -1, 2 ** 3 ** 2, -2 ** 2, +1, - -1
true + true, 1 == 1.0, 1 == true, 1 < 2 < 3, 3 > 2 > 2, 'a' < 'b', 'é' > 'z', [1, 2] < [1, 3], (1,) < (1, 0)
0x1F, 0o17, 0b101, 1_000, 1e3, 1.5E-3, 1_0.2_5, 9223372036854775807, -9223372036854775807 - 1
1 is ne 2, 1 is lt 1, 1 is le 1, 'É1' is upper, 'Éa' is upper, range(0, 2) == range(2), namespace() == namespace()
s.strip('a', 'b')
s.replace('a')
n.index(9)
1 / 0
1 % 0
1.0 // 0
1 + 'a'
'a' + none
'a' + missing
1 < 'a'
[1] + (2,)
-'a'
1 ~ 2 + 3
1 ~ 2 * 3, 'a' ~ none ~ missing ~ [1] ~ 1.0, 'ab' * 2, 2 * [1], 'a' * -1, (1,) + (2,), 'a' "b" 'c'
0 or 'x', '' and 1, none or none, not 0, not 1 == 2, 1 and [] or {}, missing or 1
'a' if 0, 'a' if 1 else 'b', 'a' if 0 else 'b' if 0 else 'c'
'é' in s, 4 not in n, 'b' in d, 1 in missing, missing in n, missing in d, 2 in range(3), (1, 2) in [(1, 2)]
1 in s
1 in none
missing == missing, missing != none, {'a': 1, 'b': 2} == {'b': 2, 'a': 1}, [1] == (1,), none == none
'a\n\t\\\'\"\x41\u00e9\U0001F600\101\q\0'
[], (), {}, (1,), [1, 'a', [none, true],], {'a': 1, 'a': 2, 1: s}, [missing], {'a': {'b': 1}}
{[1]: 2}
reals
reals | tojson
[odd], ["it's"], ['"'], d, namespace(a=1)
n[0], n[-1], n[3], n[-4], n.1, people.1.pet.kind, d['b'], d.b, d.c, d['items'], none.a, none[0], n['a'], d[0]
d.items is string, d.pop is defined, {}['items'] is defined, s.title is defined, n.append is defined
missing.a
missing[0]
d.c.e
missing()
s()
s[2], s[3], s[-2], s[99], s[-99], s[3:8], s[::-1], s[-3:], s[8:2], s[1:12:3], s[:none], s[-99:99]
n[1:], n[:-1], n[::-1], n[::2], n[5:], n[2:0:-1], n[-9:9], n[9:-9:-1], (1, 2)[1:], range(9)[2], range(9)[2:5] | list
n[::0]
tools[1:]
missing[1:]
d[1:]
s.strip(), s.lstrip(), s.rstrip(), s.strip(' H\n😀'), s.strip(none), '\x1c\u3000a\u200b'.strip()
s.split(), s.split(','), s.split(none, 1), s.rsplit(none, 1), s.rsplit('l', 1), s.split('l', maxsplit=2), ''.split()
''.split(','), ',a,'.split(','), 'aaa'.rsplit('aa'), 'a\r\nb\rc\n\n'.splitlines(), 'a\r\nb'.splitlines(true)
s.split('')
s.split(1)
s.startswith('  H'), s.endswith(('x', '\n')), s.startswith('é', 3), s.startswith(''), s.endswith('llo', 0, 7)
s.startswith(none)
s.find('w'), s.find('z'), s.rfind('l'), s.find('l', 6), s.index('😀'), s.count('l'), s.count(''), 'aaa'.count('aa')
s.index('z')
s.replace('l', 'L'), s.replace('l', '', 2), 'aé'.replace('', '-'), ''.replace('', 'x'), 'ab'.replace('', '', 1)
s.upper(), s.lower(), s.title(), 'éA b'.capitalize(), 'straße'.upper(), "it's a-b (c)".title(), "it's a-b (c)" | title
'a=b=c'.partition('='), 'a=b=c'.rpartition('='), 'a'.partition('='), 'a'.rpartition('='), 'ab'.removeprefix('a')
'ab'.removesuffix('b'), 'é'.ljust(3, '.'), 'é'.rjust(3), 'é'.center(4, '*'), 'ab'.center(5), '-7'.zfill(4)
'12'.isdigit(), ''.isdigit(), 'é'.isalpha(), 'a1'.isalnum(), ' \n'.isspace(), 'a1'.islower(), '1'.isupper()
'-'.join(['a', 'b']), '-'.join('xé'), '-'.join(d)
'-'.join(n)
'{} {} {{}}'.format(1, 'a'), '{1}{0}{k!r}'.format(1, 2, k='v'), '{:>5}|{:*^6}|{:<3}|{:.1}'.format(1, 'é', 2, 'ab')
'{:05d} {:.2f} {:+} {:,} {:x} {:.1%} {:e} {:,.1f} {} {}'.format(-4, 2.675, 1, 1234567, 255, 0.25, 1e3, 1e4, true, 1.0)
'{} {}'.format(1)
'{'.format()
'%s|%5d|%-4s|%05.1f|%r|%%|%x|%+d|%d' % (n, 3, 'é', -2.55, 'a', 255, 1, 2.9)
'%(b)s' % d, '%s' % none, '%s-%s' | format(1, 2)
'%d' % 'a'
'%s' % (1, 2)
n in d
d.get(n)
d[n], people | map(attribute=0, default='-') | list
'{:,}'.format(s)
'{:5}'.format(n)
d.get('b'), d.get('z'), d.get('z', 1), d.keys() | list, d.values() | list, d.items() | list, d.copy() == d
n.index(2), n.count(1), d.items() | length, d.keys()[0]
n.append(1)
d.update({})
d | tojson, odd | tojson, odd | tojson(ensure_ascii=true), (1, 2) | tojson, {1: 2, none: 3, 1.5: 4, false: 5} | tojson
d | tojson(indent=2), d | tojson(indent=0), d | tojson(indent='\t', sort_keys=true), d | tojson(separators=(',', ':'))
[[], {}] | tojson(indent=1), 'é' | tojson(true), 'inf' | float | tojson, d | tojson(indent=none)
missing | tojson
d.keys() | tojson
n | select | tojson
d | tojson(unknown=1)
missing | default('x'), none | default('x'), '' | d('x', true), 0 | default(1, boolean=true), missing | default
s | length, d | count, missing | length, s | trim, 'xax' | trim('x'), none | trim, missing | trim, 1 | string ~ 2
none | length
n | select | length
'12' | int, ' -1_0 ' | int, '1.9' | int, 'x' | int, 'x' | int(7), 2.9 | int, none | int, true | int, 'ff' | int(0, 16)
'1.5' | float, 'x' | float, 2 | float, '' | float(1), '0x1' | float, '1e' | int, -2 | abs, -2.5 | abs, '007' | int
missing | int
2.5 | round, 2.675 | round(2), 2.1 | round(0, 'ceil'), 2.99 | round(1, 'floor'), 7 | round, 1250 | round(-2)
s | upper, s | lower, 'aB' | capitalize, s | replace('l', 1), s | replace('l', 'L', 1), 'a' | center(4), none | lower
'a\n\nb\n' | indent, 'a\n\nb' | indent(2, true), 'a\n\nb' | indent('> ', blank=true), '' | indent(first=true)
'one two three four' | truncate(9), 'one two three four' | truncate(9, true, '…', 0), 'one two' | truncate(5)
odd | e ~ '', ('<' + '>' | safe + '&') ~ '', ('<' | safe | e) ~ '', '<' ~ '>' | safe, 'a' | safe is escaped
n | first, n | last, [] | first, s | first, d | last, n | reverse | list, s | reverse, s | list
d | list, missing | list
none | list
n | join, n | join(', '), people | join('/', attribute='name'), [none, missing] | join('-')
n | sort, n | sort(reverse=true), ['b', 'A', 'a'] | sort, ['b', 'A', 'a', 'B'] | sort(case_sensitive=true)
people | sort(attribute='age', reverse=true) | map(attribute='name') | list, people | sort(attribute='age,name')
[1, 'a'] | sort
d | dictsort, {'a': 2, 'b': 1} | dictsort(by='value'), {'a': 1, 'B': 2} | dictsort(true), d | items | list
missing | items | list, n | min, n | max, [] | max, people | min(attribute='age'), ['a', 'B'] | max
n | dictsort
n | sum, people | sum(attribute='age'), [[1], [2]] | sum(start=[]), ['a', 'A', 'b', 1, 1.0] | unique | list
n | batch(2) | list, n | batch(2, 0) | list, n | map('string') | list, ['a'] | map('replace', 'a', 'b') | first
people | map(attribute='pet.kind', default='-') | list, none | map('upper') | list, none | selectattr('a') | list
people | map(attribute='pet.kind') | list
n | select('odd') | list, n | reject('>', 1) | list, [0, 1, ''] | select | list, n | select('in', [1, 2]) | list
people | selectattr('pet') | list, people | rejectattr('age', 'equalto', 30) | list, 'yes' if [] | select else 'no'
n | map('unknown') | list
n | unknown
n is unknown
n | unknown if false else 1
6 is divisibleby 3, 6 is divisibleby(4), 1 is odd, 1 is not even, 1 is in n, 1 is eq 1, 1 is ge(2), 'a' is lower
1 is sameas true, false is sameas false, n is sameas n, 'trim' is filter, 'odd' is test, range is callable
range(3) | list, range(1, 9, 3) | list, range(3, -1, -1) | list, range(0) | length, range(5, 1) | list
range(100001)
range(1.5)
dict(a=1), dict(d, b=2), dict([('a', 1)]), dict(**{'a': 1}), range(*[1, 3]) | list, namespace(d).b
raise_exception('no')
strftime_now('%%|é'), strftime_now('%d %b %Y') | length, bos_token, eos_token, pad_token, tools, documents
1 +
(1
1 2
'a
1 ! 2
dict(a=1, 2)
"""

TESTS = "defined undefined none boolean true false integer float number string mapping iterable sequence callable"
VALUES = "missing, none, true, false, 1, 1.5, 'a', [], (), {}, d.keys(), n | select, range(1), namespace()"

STATEMENTS = [
    *(f"{{% for v in [{VALUES}] %}}{{{{ v is {test} }}}} {{% endfor %}}" for test in TESTS.split()),
    f"{{% for v in [{VALUES}] %}}{{{{ 1 if v else 0 }}}}{{% endfor %}}",
    "\n",
    "a\n\n",
    "a\r\nb\rc{{ 'd\r\ne' }}{% if 1 %}\r\n  {% endif %}\r\n",
    "a { b } %} #} }} {",
    "a {% raw %}\n{{ b }} {% if %}\n  {% endraw %}\nc {%- raw -%} d {%- endraw -%} e",
    "{% raw %} a",
    "{# a",
    "{{ '}}' }}{{ {'a': {'b': 1}} }}{% if '%}' %}a{% endif %}{{ 'a\\\nb' }}",
    "{% if 0 %}a{% elif 0 %}b{% elif 1: %}c{% else %}d{% endif %}{% if 0 %}a{% else %}e{% endif %}",
    "{% if 1 %}",
    "{% if 1 %}{% else %}{% else %}{% endif %}",
    "{% if 1 %}{% endfor %}",
    "{% endif %}",
    "{% %}",
    "{{ }}",
    "{% unknown %}",
    "{% include 'a' %}",
    "{% if 0 %}{{ 1 | unknown }}{% endif %}a",
    "{% if 0 %}{% for a in n %}{{ 1 | unknown }}{% endfor %}{% endif %}a",
    "{% for a in [] %}{{ 1 | unknown }}{% endfor %}",
    "{% for a in n %}{{ [loop.index, loop.index0, loop.revindex, loop.revindex0, loop.first, loop.last, loop.length,"
    "loop.previtem, loop.nextitem, loop.cycle('a', 'b'), loop.changed(a > 0), loop.depth, "
    "loop['index']] }}{% endfor %}",
    "{% for a in n if a > 1 %}{{ a, loop.index, loop.last, loop.length }}{% endfor %}{{ a }}{{ loop }}",
    "{% set ns = namespace(go=true) %}{% for a in n if ns.go %}{{ a }}{% set ns.go = false %}{% endfor %}",
    "{% for k, (a, b) in {'k': 'xy'}.items() %}{{ k, a, b }}{% endfor %}{% for k in d %}{{ k }}{% endfor %}",
    "{% for a, b in [[1]] %}{% endfor %}",
    "{% for a in none %}{% endfor %}",
    "{% for a in missing %}a{% else %}b{% endfor %}{% for a in n %}{% break %}{% else %}c{% endfor %}",
    "{% for a in n %}{% for b in n %}{% if b == 1 %}{% continue %}{% endif %}{{ b }}{% endfor %}"
    "{% if a == 1 %}{% break %}{% endif %}{{ loop.index }}{% endfor %}",
    "{% break %}",
    "{% for a in [1, [2, [3]]] recursive %}{{ loop(a) if a is iterable else (a, loop.depth) }}{% endfor %}",
    "{% for a in n %}{{ loop(n) }}{% endfor %}",
    "{% set ns = namespace() %}{% for a in [1] recursive %}{% set ns.l = loop %}{% else %}{% set ns.x = loop %}"
    "{{ b is defined }}{% endfor %}{% for b in n %}{{ ns.l([]) }}{% endfor %}{{ ns.x is defined }}",
    "{% set ns = namespace() %}{% for a in n %}{% set ns.l = loop %}{% endfor %}{% for a in n %}"
    "{% set ns.c = loop.cycle %}"
    "{% endfor %}{% for a in n %}{% macro m() %}{% endmacro %}{% endfor %}{{ ns.l.index, ns.l.last, ns.c(4, 5) }}",
    "{% set g = n | select %}{{ g | first }}{{ g | list }}{{ g | list }}",
    "{% set x = 0 %}{% for a in n %}{{ x }}{% set x = a %}{{ x }}{% endfor %}{{ x }}{% if 1 %}"
    "{% set x = 9 %}{% endif %}{{ x }}",
    "{% set a, b = 1, 2 %}{% set c = 1, %}{% set é_1 = 3 %}{{ a, b, c, é_1 }}",
    "{% set a = 'x' ~ 1 %}{% set b = a ~ 'b' %}{% set c = a ~ 'c' %}{{ a, b, c, b ~ b, b[:1] ~ 'd', b }}",
    "{% set a = n + [0] + [0] %}{% set b = a + [4] %}{% set c = a + [5] %}{{ a, b, c, b + b, b[:1] + [6], b }}",
    "{% set a = ['x' 'y'] %}{{ a + [1], a + [2], a[0] ~ 1, a[0] ~ 2 }}",
    "{% set ns = namespace(d) %}{% for a in n %}{% set ns.b = ns.b + a %}{% set ns.c = a %}"
    "{% endfor %}{{ ns.b, ns['c'], d }}",
    "{% set ns = namespace() %}{% set ns.a, ns.b = 1, 2 %}{{ ns.a, ns.b, ns.c }}",
    "{% set d.b = 1 %}",
    "{% set 1 = 1 %}",
    "{% set a %} x{% set b = 1 %}{{ b }} {% endset %}{% set c | trim | upper %}{{ a }}{% endset %}{{ a, b, c }}",
    "{% filter upper | replace('A', 'b') %}a{{ s }}{% endfilter %}",
    "{% set a = 1 %}{% with a = 2, b = a %}{{ a, b }}{% endwith %}{{ a, b }}",
    "{% generation %}\n a{% set b = 1 %}\n{% endgeneration %}\n{{ b }}",
    "{% macro m(a, b=a ~ '!', c=2) %}{{ a, b, c }}{% endmacro %}{{ m(1) }}{{ m(1, c=3) }}{{ m(b=1) | length }}",
    "{% macro m(a) %}{{ a, varargs, kwargs }}{% endmacro %}{{ m(1, 2, 3, k=4) }}{{ m(*n, **{'z': 1}) }}",
    "{% macro m(a) %}{% endmacro %}{{ m(1, 2) }}",
    "{% macro m(a) %}{% endmacro %}{{ m(b=2) }}",
    "{% macro m(a) %}{% endmacro %}{{ m(1, a=2) }}",
    "{% macro m(k) %}{{ k }}{{ m(k - 1) if k }}{% endmacro %}{{ m(100) }}",
    "{% macro m() %}{{ x, a }}{% set x = 5 %}{% endmacro %}{% set x = 1 %}{% for a in n %}{{ m() }}{% endfor %}{{ x }}",
    "{% for a in n %}{% macro m() %}{{ a }}{% endmacro %}{% for b in n %}{{ m() }}{% endfor %}{% endfor %}",
    "{% macro m(t) %}<{{ t }}{{ caller(1) }}{{ caller(2) }}>{% endmacro %}"
    "{% for a in n %}{% call(k) m('t') %}{{ a, k }}{% endcall %}{% endfor %}",
    "{% macro m() %}{{ caller is defined }}{% endmacro %}{{ m() }}{% call m() %}{% endcall %}",
    "{% macro m() %}{% endmacro %}{% call m() %}{% endcall %}",
    "{% set j = joiner('|') %}{% set up = s.upper %}{{ j(), j(), j(), up() }}",
]

LANGUAGE = [f"{{{{ {line} }}}}" for line in EXPRESSIONS.strip().splitlines()] + STATEMENTS


def conversations(extra=""):
    """Conversations by name. `extra` is put into every string that the caller is free to choose."""

    def say(role, text, **fields):
        return {"role": role, "content": text + extra, **fields}

    def parts(role, *texts):
        return {"role": role, "content": [{"type": "text", "text": text + extra} for text in texts]}

    def call(identifier, **arguments):
        return {"id": identifier, "type": "function", "function": {"name": "weather" + extra, "arguments": arguments}}

    def result(identifier, text):
        return say("tool", text, tool_call_id=identifier, name="weather" + extra)

    properties = {
        "city" + extra: {"type": "string", "description": 'Where, as in "Zürich" or <L\'Aquila>' + extra},
        "unit": {"type": "string", "enum": ["C", "F" + extra], "description": "The scale", "default": "C"},
        "days": {"type": "array", "items": {"type": "integer"}, "description": "Which days"},
        "area": {
            "type": "object",
            "properties": {"radius": {"type": "number", "minimum": 0.5}},
            "description": "Around",
        },
    }
    parameters = {"type": "object", "properties": properties, "required": ["city" + extra]}
    function = {"name": "weather" + extra, "description": "Tells the weather." + extra, "parameters": parameters}
    tools = [{"type": "function", "function": function}]
    first = call("call00001", city="Zürich" + extra, days=[1, 2], area={"radius": 1.0}, exact=True, unit=None)
    system, question = say("system", "Be brief."), say("user", " It's 21.5° in Zürich on 3 May 2024, isn't it?\n")
    answer, thanks = say("assistant", "Yes 😀 "), say("user", "Thanks & bye")
    thought = say("assistant", "Yes.", reasoning_content="\nIt is spring.\n" + extra)
    return {
        "plain": {"messages": [question]},
        "system": {"messages": [system, question]},
        "turns": {"messages": [system, question, answer, thanks]},
        "finished": {"messages": [question, answer], "add_generation_prompt": False},
        "out of turn": {"messages": [question, thanks, system]},
        "tools": {"messages": [system, question], "tools": tools},
        "call": {
            "messages": [
                question,
                {"role": "assistant", "content": None, "tool_calls": [first]},
                result("call00001", "21"),
            ],
            "tools": tools,
        },
        "calls": {
            "messages": [
                system,
                question,
                {**thought, "tool_calls": [first, call("call00002")]},
                result("call00001", '{"degrees": 21}'),
                result("call00002", "no city"),
                answer,
                thanks,
            ],
            "tools": tools,
        },
        "reasoning": {"messages": [question, thought, thanks, thought], "enable_thinking": True},
        "inline reasoning": {
            "messages": [question, say("assistant", f"<think>\nHm.{extra}\n</think>\n\nYes."), thanks],
            "enable_thinking": False,
        },
        "parts": {
            "messages": [parts("system", "Be brief."), parts("user", "One. ", "Two."), parts("assistant", "Three.")]
        },
        "image": {
            "messages": [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "What?" + extra}]}]
        },
        "variables": {"messages": [question], "functions": "[]" + extra, "datetime": "3 May" + extra, "thinking": True},
        "documents": {"messages": [question], "documents": [{"title": "May" + extra, "text": "It is mild." + extra}]},
    }
