#include <array>

#include "datasets/files.hpp"
#include "datasets/sample_images.hpp"

namespace datasets_test {

TEST_CASE_FIXTURE(Files, "a directory gives sorted rows, with its subdirectories as classes") {
  const auto flat = [](int value) { return Pixels(2, 3, 1, [=](int, int, int) { return value; }); };
  put(png_of(flat(10)), "p/top.png");
  put(jpeg_of(flat(20)), "p/dog/deep/b.JPEG");
  put(png_of(flat(30)), "p/cat/a.jpg");
  put(png_of(flat(40)), "p/Dog/c.PNG");
  for (const auto* other : {"p/.DS_Store", "p/cat/._a.jpg", "p/notes.txt", "p/dog/Thumbs.db"})
    put("x", other);
  std::filesystem::create_directory_symlink(*this / "p", *this / "p/cat/loop");

  const auto data = fit_directory("p");
  CHECK(coding.image() == ImageShape{1, 2, 3});
  CHECK(data.ids == Strings{"Dog/c.PNG", "cat/a.jpg", "dog/deep/b.JPEG", "top.png"});
  CHECK(classes_in(data) == Strings{"Dog", "cat", "Dog", "-"});
  CHECK(is_noted(data, "skipped 3 files (hidden or descriptive)"));
  CHECK(is_noted(data, "skipped 1 file (not images): 'notes.txt'"));
  const auto x = materialize(data.rows);
  CHECK(std::array{x(0, 5), x(1, 5), x(2, 5), x(3, 5)} == std::array<float, 4>{40, 30, 20, 10});
  CHECK(max_difference_from(reloaded().read(*this / "p/cat/a.jpg"), row_in(data, 1)) == 0);
}

TEST_CASE_FIXTURE(Files, "grey, colour, alpha and 16 bits come to one scale") {
  const auto pixel = [](std::vector<int> samples) {
    return png_of(Pixels(1, 1, int(samples.size()), [&](int, int, int c) { return samples[c]; }));
  };
  const std::uint16_t deep = 100 * 257 + 128;
  put(pixel({50}), "p/0.png");
  put(pixel({200, 100, 0}), "p/1.png");
  put(pixel({9, 9, 9, 0}), "p/2.png");
  put(pixel({70, 255}), "p/3.png");
  put(png_of(&deep, 1, 1, PNG_FORMAT_LINEAR_Y), "p/4.png");
  CHECK(max_difference_from(
            fit_directory("p"),
            {{50, 50, 50}, {200, 100, 0}, {255, 255, 255}, {70, 70, 70}, {100.5, 100.5, 100.5}}) <
        0.01);
  CHECK(max_difference_from(fit_directory("p", {.image = ImageShape{1, 1, 1}}),
                            {{50}, {118.5}, {255}, {70}, {100.5}}) < 0.01);
}

TEST_CASE_FIXTURE(Files, "an image is rotated as its EXIF says") {
  // The stored image is 1 2 3 over 4 5 6. These are Pillow's exif_transpose of it.
  const std::vector<std::vector<float>> upright{
      {1, 2, 3, 4, 5, 6}, {3, 2, 1, 6, 5, 4}, {6, 5, 4, 3, 2, 1}, {4, 5, 6, 1, 2, 3},
      {1, 4, 2, 5, 3, 6}, {4, 1, 5, 2, 6, 3}, {6, 3, 5, 2, 4, 1}, {3, 6, 2, 5, 1, 4}};
  const Pixels stored(2, 3, 1, [](int y, int x, int) { return 40 * (1 + 3 * y + x); });
  const Pixels inverted(2, 3, 1, [](int y, int x, int) { return 255 - 40 * (1 + 3 * y + x); });
  for (int turn = 1; turn <= 8; ++turn) {
    CAPTURE(turn);
    put(jpeg_of(stored, char(turn)).insert(2, "\xff\xfe\0\4hi", 6), "p/a.jpg");  // after a comment
    put(encode_tiff(stored, {.orientation = turn}), "p/b.tif");
    put(encode_tiff(inverted, {.orientation = turn, .is_inverted = true}), "p/c.tif");
    const auto x = materialize(fit_directory("p").rows);
    REQUIRE(coding.image() == (turn < 5 ? ImageShape{1, 2, 3} : ImageShape{1, 3, 2}));
    for (int i = 0; i < 18; ++i)
      CHECK(std::round(x(i / 6, i % 6) / 40) == upright[turn - 1][i % 6]);
  }
}

TEST_CASE_FIXTURE(Files, "shrinking averages fine detail away, and keeps a ramp straight") {
  const detail::ForcedTeams teams(2);
  const Pixels board(100, 130, 1, [](int y, int x, int) { return (x + y) % 2 * 255; });
  const Pixels ramp(160, 249, 3, [](int, int x, int c) { return c == 1 ? x : 0; });
  put(png_of(board), "p/0.png");
  put(jpeg_of(board), "p/1.jpg");
  put(png_of(ramp), "p/2.png");
  put(jpeg_of(ramp), "p/3.jpg");
  const auto x = materialize(fit_directory("p", {.image = ImageShape{3, 8, 8}}).rows);
  for (int column = 1; column < 7; ++column) {
    const int green = 64 + 4 * 8 + column;
    for (const int r : {0, 1}) CHECK(std::abs(x(r, green) - 127.5) < 2);
    for (const int r : {2, 3})
      CHECK(std::abs(x(r, green) - (249 / 8.0 * (column + 0.5) - 0.5)) < 2);
  }
  fit_directory("p");
  CHECK(coding.image() == ImageShape{3, 41, 64});
}

TEST_CASE_FIXTURE(Files, "a damaged or enormous image is rejected by name") {
  const Pixels noise(64, 64, 3, [](int y, int x, int c) { return (y * y + x * x * x + c) * 37; });
  const auto check_throws = [&](const std::string& bytes, const std::string& words) {
    put(bytes, "p/cat/bad.png");
    CHECK_THROWS_CONTAINING(FileError, "p: cat/bad.png: " + words, fit_directory("p"));
  };
  const auto png = png_of(noise);
  auto jpeg = jpeg_of(noise);
  check_throws(png.substr(0, png.size() / 2), "cannot be decoded as PNG: its data is truncated");
  check_throws(jpeg.substr(0, jpeg.size() / 2), "cannot be decoded as JPEG: its data is truncated");
  check_throws("<html>", "is not a PNG, JPEG, WebP, TIFF, BMP or GIF file");
  check_throws("", "is empty");
  check_throws(jpeg.replace(jpeg.find("\xff\xc0") + 5, 4, "\xea\x60\xea\x60"),
               "claims to have 60000 x 60000");
}

TEST_CASE_FIXTURE(Files, "a directory of documents gives sparse counts") {
  const detail::ForcedTeams teams(2);
  put("The cat, the mat.\r\n", "d/pets/1.txt");
  put(std::string("\xff\xfeT\0H\0E\0 \0c\0a\0t\0", 16), "d/pets/2.TXT");
  put("", "d/pets/3.txt");
  put("a mat", "d/rugs/54321");
  put("the the the", "d/README.md");
  const auto data = fit_directory("d");
  CHECK(coding.content() == Content::words);
  CHECK(coding.feature_names() == Strings{"cat", "mat", "the"});
  CHECK(data.rows.is_sparse());
  CHECK(max_difference_from(data, {{1, 1, 2}, {1, 0, 1}, {0, 0, 0}, {0, 1, 0}}) == 0);
  CHECK(classes_in(data) == Strings{"pets", "pets", "pets", "rugs"});
  CHECK(max_difference_from(reloaded().read(put("mat, dog\nmat", "new.txt")), {{0, 2, 0}}) == 0);

  put("caf\xe9", "d/old.txt");
  CHECK_THROWS_CONTAINING(FileError, "d: old.txt: is not UTF-8", fit_directory("d"));
}

TEST_CASE_FIXTURE(Files, "forget_mere_places keeps the labels of the given classes alone") {
  const auto left = [&](const std::vector<int>& classes) {
    auto data = fit_directory("d");
    forget_mere_places(data, classes);
    return classes_in(data);
  };
  put("a cat", "d/pets/1.txt");
  CHECK(!fit_directory("d").labels);
  put("a mat", "d/unsorted/2.txt");
  CHECK(left({}) == Strings{"pets", "unsorted"});
  CHECK(left({0}) == Strings{"pets", "-"});
}

}  // namespace datasets_test
