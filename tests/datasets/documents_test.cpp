#include "datasets/files.hpp"
#include "datasets/sample_images.hpp"

namespace datasets_test {

TEST_CASE_FIXTURE(Files, "every MIME encoding of a message gives the same text") {
  const std::string header = "Subject: =?iso-8859-1?Q?d=E9j=E0?=\nX-Mailer: test\n";
  const std::string base64 =
      "Content-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: base64\n\n"
      "Y2Fmw6kgcmVmdW5kCg==\n";
  const std::string quoted_printable =
      "Content-Type: text/plain; charset=iso-8859-1\n"
      "Content-Transfer-Encoding: quoted-printable\n\ncaf=E9 re=\nfund\n";
  const std::string html =
      "Content-Type: text/html\n\n<style>p{}</style><p>caf&eacute;\n re<b>fund</b></p>\n";
  const auto make_multipart = [](const std::string& subtype, const Strings& parts) {
    std::string body = text("Content-Type: multipart/", subtype, "; boundary=", subtype, "\n\n");
    for (const auto& part : parts) body += text("--", subtype, '\n', part, '\n');
    return text(body, "--", subtype, "--\n");
  };
  const Strings bodies{base64,
                       html,
                       "\ncafé refund\n",
                       quoted_printable,
                       "Content-Type: text/plain; charset=bogus\n\ncafé refund\n",
                       make_multipart("alternative", {"\n ", html}),
                       make_multipart("mixed", {make_multipart("alternative", {base64, html}),
                                                "Content-Disposition: attachment\n\nattached words",
                                                "Content-Type: image/png\n\ninline image"})};
  for (const auto& body : bodies) {
    CAPTURE(body);
    put(header + body, "d/a.eml");
    put(text("From a@example.com Mon Jan  1 00:00:00 2024\n", header, body), "d/b.0123:2,S");
    const auto data = fit_directory("d");
    CHECK(coding.feature_names() == Strings{"café", "déjà", "refund", "subject"});
    for (const Index row : {0, 1}) {
      CHECK(data.source.read_row(row).text == "Subject: déjà\n\ncafé refund\n");
    }
  }
}

TEST_CASE_FIXTURE(Files, "HTML loses its markup, and a note with fields is not mail") {
  put("<ul><li>one<li>two</ul>three<br>four<script>five</script>", "d/a.html");
  put("Priority: high\n\nCall back", "d/b");
  const auto data = fit_directory("d");
  CHECK(data.source.read_row(0).text == "one\ntwo\nthree\nfour\n");
  CHECK(data.source.read_row(1).text == "Priority: high\n\nCall back");
}

TEST_CASE_FIXTURE(Files,
                  "the option encoding yields to Unicode, and knows Microsoft's code pages") {
  put("caf\xe9", "d/a.txt");
  put(std::string("\xff\xfe"
                  "c\0a\0f\0\xe9\0",
                  10),
      "d/b.txt");
  put("café", "d/c.txt");
  put("MIME-Version: 1.0\n\ncaf\xe9", "d/d.eml");
  CHECK(max_difference_from(fit_directory("d", {.encoding = "cp1252"}), {{1}, {1}, {1}, {1}}) == 0);
  put("\x8c\x63\xb9\xe6", "korean/a.txt");
  CHECK(fit_directory("korean", {.encoding = "cp949"}).source.read_row(0).text == "똠방");
}

TEST_CASE_FIXTURE(Files, "text of any extension is a row, and skipped files are named") {
  for (const auto* name : {"license/1.log", "readme/2.", "3.txt", "README.md", "labels.csv"}) {
    put("some words", text("d/", name));
  }
  put(std::string(8, '\0'), "d/saved.model");
  put("<meta name='generator' content='layerwise'>", "d/ask.html");
  put("<svg/>", "d/logo.svg");
  const auto data = fit_directory("d");
  CHECK(data.ids == Strings{"3.txt", "license/1.log", "readme/2."});
  CHECK(is_noted(data, "'ask.html', 'labels.csv', 'saved.model'"));
  CHECK(is_noted(data, "(not documents): 'logo.svg'"));
  put("%PDF-1.7", "d/readme/scan");
  CHECK_THROWS_CONTAINING(FileError, "readme/scan: has the unsupported format PDF",
                          fit_directory("d"));
  put("", "none/a.csv");
  CHECK_THROWS_CONTAINING(FileError, "holds no images or documents; skipped 1 file",
                          fit_directory("none"));
}

TEST_CASE_FIXTURE(Files, "a directory of both images and documents needs file_kind") {
  const auto png = png_of(Pixels(1, 1, 1, [](int, int, int) { return 0; }));
  for (const auto* stem : {"1", "2", "3", "license"}) {
    put(png, text("p/", stem, ".png"));
    put("a caption", text("p/", stem, ".txt"));
  }
  CHECK(fit_directory("p").ids == Strings{"1.png", "2.png", "3.png", "license.png"});
  for (const auto* name : {"p/notes/a", "p/notes/b", "p/notes/c"}) put("a note", name);
  CHECK_THROWS_CONTAINING(FileError, "holds 4 images and 3 documents", fit_directory("p"));
  CHECK(fit_directory("p", {.file_kind = FileKind::document}).rows.rows() == 6);
  CHECK(fit_directory("p", {.file_kind = FileKind::image}).rows.rows() == 4);

  for (const auto* name : {"p/4.HEIC", "p/4.jpg", "p/4"}) {
    const auto path = put(std::string("\0\0\0\030ftypheic", 12), name);
    CHECK_THROWS_CONTAINING(FileError, "has the unsupported format HEIC",
                            fit_directory("p", {.file_kind = FileKind::image}));
    std::filesystem::remove(path);
  }
}

}  // namespace datasets_test
