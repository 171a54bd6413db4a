# Turns each ```cpp block of the Markdown files into a test case. Includes move to the top. A type
# or template that starts a line moves above its case, where the rest of its page may use it.
FNR == 1 { pages++ }
/^```cpp$/ {
  inside = 1
  page = FILENAME
  sub(/.*\//, "", page)
  types = ""
  body = "TEST_CASE_FIXTURE(Page, \"" page ":" FNR "\") {\n" line_directive(FNR + 1)
  next
}
!inside { next }
/^```$/ { inside = 0; cases = cases "namespace page" pages " {\n" types body "}\n}\n"; next }
/^#include/ { includes = includes $0 "\n"; body = body "\n"; next }
!in_type && /^(struct|class|template) / { in_type = 1; types = types line_directive(FNR) }
in_type { types = types $0 "\n"; body = body "\n"; if (/^}/ || /^[^ ].*};$/) in_type = 0; next }
{ sub(/"\/usr\/share\/datasets\/fashion-mnist"/, "FASHION_MNIST"); body = body $0 "\n" }
END { printf "%s#include \"docs/page.hpp\"\n%s", includes, cases > output }

function line_directive(line) { return "#line " line " \"" FILENAME "\"\n" }
