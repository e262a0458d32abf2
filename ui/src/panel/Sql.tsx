const KEYWORDS =
  "select|from|where|insert|into|update|set|delete|create|drop|alter|truncate|table|view|replace|merge|using|with|as|" +
  "on|join|left|right|inner|outer|full|cross|group|order|by|having|limit|union|all|distinct|and|or|not|in|is|null|" +
  "case|when|then|else|end|values|over|partition|if|exists|copy|to|between|like|conflict|do|matched";
// Each kind of token may run to the end of the text, so that an unclosed one is not scanned again and again.
const TOKEN = new RegExp(String.raw`(--.*|/\*[^]*?(?:\*/|$)|'[^']*'?|"[^"]*"?|\b(?:${KEYWORDS})\b)`, "i");
const LONGEST_COLOURED = 30_000;
const STYLES: Record<string, string> = { "-": "comment", "/": "comment", "'": "string", '"': "name" };

export function Sql({ text }: { text: string }) {
  const pieces = text.length > LONGEST_COLOURED ? [text] : text.split(TOKEN);
  return (
    <pre className="sql" tabIndex={0}>
      {pieces.map((piece, index) =>
        index % 2 ? (
          <span key={index} className={STYLES[piece.charAt(0)] ?? "keyword"}>
            {piece}
          </span>
        ) : (
          piece
        ),
      )}
    </pre>
  );
}
