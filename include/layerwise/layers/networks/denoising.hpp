#pragma once

#include "layerwise/layers/networks/network_layer.hpp"
#include "layerwise/layers/networks/self_supervised_options.hpp"
#include "layerwise/policies/choice.hpp"

namespace layerwise::inline LAYERWISE_ABI {

template <UpdateRule Rule = Adam>
using DenoisingOptions = SelfSupervisedOptions<Rule>;

namespace detail {

template <class Encoder, class Decoder, class Views, class Rule>
struct DenoisingSetup : DenoisingOptions<Rule> {
  Encoder network{};
  Decoder decoder{};
  Views distortions{};

  void describe(Fields& fields) {
    DenoisingOptions<Rule>::describe(fields);
    fields.part("network", network);
    fields.part("decoder", decoder);
    fields.part("distortions", distortions);
  }
};

}  // namespace detail

/// A denoising autoencoder of two Networks, trained to reconstruct a row from an augmented view by
/// half the squared error on the scaled input. The features are the encoder's output. `More` may
/// name an update rule, and `double`.
template <NetworkPart Encoder, NetworkPart Decoder, class Views, RuleOrPrecision... More>
class Denoising : public detail::NetworkLayer<
                      Denoising<Encoder, Decoder, Views, More...>,
                      detail::DenoisingSetup<Encoder, Decoder, Views, detail::RuleAmong<More...>>,
                      detail::RealAmong<More...>> {
  using T = detail::RealAmong<More...>;
  using Rule = detail::RuleAmong<More...>;
  using Setup = detail::DenoisingSetup<Encoder, Decoder, Views, Rule>;
  using Base = detail::NetworkLayer<Denoising, Setup, T>;

 public:
  using Base::Base;

  Denoising() = default;
  Denoising(const Encoder& encoder, const Decoder& decoder, const Views& distortions,
            const DenoisingOptions<Rule>& config = {})
      : Base(Setup{config, encoder, decoder, distortions}) {}

  static std::string name() {
    return text(kind, '<', Encoder::name(), ", ", Decoder::name(), ", ", Views::name(),
                detail::unless_default<Rule, Adam>(), detail::unless_default<T, float>(), '>');
  }

  void decode(Block<const T> in, Block<T> out) const {
    this->infer({this->code(), this->chain().size()}, in, out);
    for_cells(out, [=, map = this->input().map().view()](Cells<T> at) {
      at.store(out, map.inverse(at, at(out)));
    });
  }

  // Internal interface, called by the base classes and the training loop.

  static constexpr const char* kind = "Denoising";
  static constexpr Index views_per_row = 1;

  void add_head(detail::ModuleChain<T>& to) const {
    to.add("decoder", this->options().decoder);
    const ImageShape image = to.shape(0);
    const ImageShape output = to.shape(to.size());
    if (output == image) return;
    if (output != ImageShape{image.size(), 1, 1}) {
      throw InvalidInput("the decoder gives ", output, ", but the input is ", image);
    }
    to.add("decoder", Reshape{image});
  }

  using Workspace = detail::NetworkStep<T>;

  Workspace workspace(const Rows<T>& /*x*/, Index /*batch*/) const { return this->network_step(); }

  void evaluate(Step<T>& step, Workspace& work, Block<T> largest_slopes) const {
    add_loss(step, work);
    work.record_feature_ranges(step, largest_slopes);
  }

  void descend(Step<T>& step, Workspace& work, const Update<T>& update) {
    add_loss(step, work);
    this->learn_from(step, work, update);
  }

 private:
  void add_loss(Step<T>& step, Workspace& work) const {
    const auto output = work.forward(step, step.batch());
    const auto errors = work.output_gradient();
    step.backend().map_rows(errors.rows, [&](Range rows) {
      detail::to_channels_last(work.clean_rows().row_range(rows), this->chain().shape(0),
                               errors.row_range(rows));
    });
    step.on_rows(errors, [=](Cells<T> at) {
      const Pack<T> error = at(output) - at(errors);
      at.store(errors, error);
      return error * error * T(0.5);
    });
  }
};

template <class Encoder, class Decoder, class Views>
Denoising(Encoder, Decoder, Views, DenoisingOptions<> = {}) -> Denoising<Encoder, Decoder, Views>;

}  // namespace layerwise::inline LAYERWISE_ABI
