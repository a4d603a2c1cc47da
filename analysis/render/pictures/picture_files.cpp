#include "analysis/render/pictures/picture_files.hpp"

#include <cmath>
#include <filesystem>
#include <memory>

#include <boost/crc.hpp>
#include <powermeter/error.hpp>

#include "drivers/base/loaded_library.hpp"
#include "drivers/base/text.hpp"

namespace powermeter {
namespace {

using Owned = std::unique_ptr<void, void (*)(void*)>;
using CairoSink = int (*)(void*, const char*, unsigned);

/// Cairo and GObject come with it.
template <typename Function>
Function* rsvg(const char* name) {
  static const LoadedLibrary library("librsvg-2.so.2", "librsvg2-2");
  return library.find<Function*>(name);
}

int append_to_string(void* text, const char* bytes, unsigned size) {
  static_cast<std::string*>(text)->append(bytes, size);
  return 0;
}

Owned own_surface(void* surface) {
  return {surface, rsvg<void(void*)>("cairo_surface_destroy")};
}

class LoadedSvg {
 public:
  LoadedSvg(const std::string& svg, double dots_an_inch)
      : handle_(
            rsvg<void*(const char*, std::size_t, void*)>("rsvg_handle_new_from_data")(svg.data(), svg.size(), nullptr),
            rsvg<void(void*)>("g_object_unref")) {
    if (!handle_) throw Error("librsvg cannot read the picture");
    rsvg<void(void*, double)>("rsvg_handle_set_dpi")(handle_.get(), dots_an_inch);
    rsvg<int(void*, double*, double*)>("rsvg_handle_get_intrinsic_size_in_pixels")(handle_.get(), &area_.width,
                                                                                   &area_.height);
  }

  [[nodiscard]] double width() const { return area_.width; }
  [[nodiscard]] double height() const { return area_.height; }

  void draw_on(const Owned& surface) const {
    const Owned context(rsvg<void*(void*)>("cairo_create")(surface.get()), rsvg<void(void*)>("cairo_destroy"));
    if (rsvg<int(void*, void*, const Area*, void*)>("rsvg_handle_render_document")(handle_.get(), context.get(), &area_,
                                                                                   nullptr) == 0)
      throw Error("librsvg cannot draw the picture");
  }

 private:
  struct Area {
    double x = 0;
    double y = 0;
    double width = 0;
    double height = 0;
  };

  Owned handle_;
  Area area_;
};

std::string png_number(std::uint32_t number) {
  return {static_cast<char>(number >> 24U), static_cast<char>(number >> 16U), static_cast<char>(number >> 8U),
          static_cast<char>(number)};
}

std::string png_chunk(const std::string& type_and_data) {
  boost::crc_32_type crc;
  crc.process_bytes(type_and_data.data(), type_and_data.size());
  return png_number(static_cast<std::uint32_t>(type_and_data.size() - 4)) + type_and_data + png_number(crc.checksum());
}

std::string svg_as_pdf(const std::string& svg) {
  constexpr int version_1_4 = 0;
  constexpr int creator = 4;
  const LoadedSvg picture(svg, 72);
  std::string pdf;
  Owned surface = own_surface(rsvg<void*(CairoSink, void*, double, double)>("cairo_pdf_surface_create_for_stream")(
      append_to_string, &pdf, picture.width(), picture.height()));
  // Every pdflatex takes this version without a warning.
  rsvg<void(void*, int)>("cairo_pdf_surface_restrict_to_version")(surface.get(), version_1_4);
  rsvg<void(void*, int, const char*)>("cairo_pdf_surface_set_metadata")(surface.get(), creator, "Made by powermeter");
  picture.draw_on(surface);
  surface.reset();
  return pdf;
}

std::string svg_as_png(const std::string& svg) {
  constexpr int without_alpha = 1;
  constexpr std::uint32_t dots_a_metre = 11811;
  constexpr std::size_t end_of_header = 33;
  const LoadedSvg picture(svg, 300);
  const Owned surface = own_surface(rsvg<void*(int, int, int)>("cairo_image_surface_create")(
      without_alpha, static_cast<int>(picture.width()), static_cast<int>(picture.height())));
  picture.draw_on(surface);
  std::string png;
  if (rsvg<int(void*, CairoSink, void*)>("cairo_surface_write_to_png_stream")(surface.get(), append_to_string, &png) !=
      0)
    throw Error("Cairo cannot write the picture");
  // Cairo records no size in print.
  return png.insert(end_of_header, png_chunk("pHYs" + png_number(dots_a_metre) + png_number(dots_a_metre) + '\1') +
                                       png_chunk(std::string("tEXtComment") + '\0' + "Made by powermeter"));
}

std::string ending_of(const std::string& path) {
  return to_lower(std::filesystem::path(path).extension().string());
}

}  // namespace

void check_picture_path(const std::string& path) {
  for (const std::string_view other : {".jpg", ".jpeg", ".eps", ".ps", ".gif", ".tif", ".tiff", ".webp"}) {
    if (ending_of(path) == other) throw InputError("a plot's file must end in .svg, .pdf or .png");
  }
}

std::string picture_for(const std::string& path, const std::string& svg) {
  return ending_of(path) == ".pdf" ? svg_as_pdf(svg) : ending_of(path) == ".png" ? svg_as_png(svg) : svg;
}

}  // namespace powermeter
