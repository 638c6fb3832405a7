// Colours one line of source, IR, code or assembly.

const anyWord = words => new RegExp(`\\b(?:${words.replaceAll(' ', '|')})\\b`);

const kCommonTokens = {
  string: /"(?:[^"\\]|\\.)*"/,
  type: anyWord('f16 bf16 f32 f64 i8 i32 i64 u8 bool Vec Matrix Frame Call'),
  number: /(?<![\w.%])\d[\w.]*(?:(?<=e)[-+]\d+)?/,
  call: /\b\w+(?=(?:<[\w, ]+>)?\()/,
};

const kTokens = {
  kiln: {
    comment: /#.*/,
    keyword: anyWord(
        'and as assert break collect const device dim else export false fn for if import in layer ' +
        'minimize None not on optimizer or over param return state true update with'),
    ...kCommonTokens,
  },
  ir: {
    name: /%[\w.]+/,
    keyword: anyWord(
        'below by carry collect each else fn from if in join loop next of parallel proceed return ' +
        'reverse tile yield'),
    ...kCommonTokens,
    call: /(?<== )\w+/,
  },
  cpp: {
    comment: /\/\/.*|\bKN_\w+|\b__restrict\b/,
    keyword:
        anyWord('alignas auto break const constexpr else extern for if namespace return static using void'),
    ...kCommonTokens,
  },
  asm: {call: /^\S+:/, keyword: /(?<=^ {2})\S+/, type: /%\w+/, number: kCommonTokens.number},
};

const kLexers = Object.fromEntries(Object.entries(kTokens).map(([language, tokens]) => {
  const groups = Object.entries(tokens).map(([kind, pattern]) => `(?<${kind}>${pattern.source})`);
  return [language, new RegExp(groups.join('|'), 'g')];
}));

function highlight(text, language) {
  const kLongestShown = 2000;
  const line = shortened(text, kLongestShown);
  const parts = [];
  let end = 0;
  for (const match of line.matchAll(kLexers[language])) {
    const kind = Object.keys(match.groups).find(name => match.groups[name] !== undefined);
    parts.push(line.slice(end, match.index), html('span', {class: `token-${kind}`}, match[0]));
    end = match.index + match[0].length;
  }
  return [parts, line.slice(end)];
}
