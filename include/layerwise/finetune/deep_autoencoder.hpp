#pragma once

#include <string>
#include <type_traits>

#include "layerwise/finetune/tuned.hpp"

namespace layerwise::inline LAYERWISE_ABI {

template <UpdateRule Rule>
struct DeepAutoencoderOptions {
  LayerIndices frozen{};
  double weight_decay = 0;
  Training training{};
  Rule optimizer{};

  void describe(Fields& fields) {
    frozen.describe_as("frozen", fields);
    fields.option("weight_decay", weight_decay, at_least(0));
    fields.part("training", training);
    fields.part("optimizer", optimizer);
  }
};

/// Primary template, selected when the stack cannot be fine-tuned. It only reports the reason.
template <class S, UpdateRule Rule = Adam,
          Index Fixed = detail::lowest_tunable<S, detail::Through::decoders>()>
class DeepAutoencoder : public detail::Untunable<S, Fixed, detail::Through::decoders> {
 public:
  explicit DeepAutoencoder(std::type_identity_t<S> /*stack*/ = {},
                           const DeepAutoencoderOptions<Rule>& /*options*/ = {}) {}
};

/// A pre-trained stack unrolled into encoders followed by untied decoders, and fine-tuned on the
/// squared reconstruction error (Hinton and Salakhutdinov 2006).
template <class S, UpdateRule Rule, Index Fixed>
  requires detail::TunableFrom<S, Fixed, detail::Through::decoders>
class DeepAutoencoder<S, Rule, Fixed>
    : public detail::TunedModel<DeepAutoencoder<S, Rule, Fixed>, S, DeepAutoencoderOptions<Rule>,
                                Fixed, detail::Through::decoders> {
  using T = S::value_type;
  using Base = detail::TunedModel<DeepAutoencoder, S, DeepAutoencoderOptions<Rule>, Fixed,
                                  detail::Through::decoders>;
  static_assert(Fixed < S::size, "a deep autoencoder needs an autoencoder or an RBM in its stack");

  template <Index Count>
  static constexpr bool lowest_are_invertible() {
    if constexpr (Count == 0) {
      return true;
    } else {
      return Invertible<detail::LayerAt<S, Count - 1>> && lowest_are_invertible<Count - 1>();
    }
  }

 public:
  using Base::Base;

  static std::string name() { return Base::name_as("DeepAutoencoder"); }
  Index outputs() const { return this->pretrained().outputs(); }

  void encode(Block<const T> in, Block<T> out) const {
    this->infer({0, this->chain().code}, in, out);
  }

  void decode(Block<const T> in, Block<T> out) const
    requires(lowest_are_invertible<Fixed>())
  {
    const auto& chain = this->chain();
    Buffer<T> lowest(in.rows, chain.modules.shape(0).size());
    const auto rows = lowest.view();
    this->infer({chain.code, chain.modules.size()}, in, rows);
    if (chain.input) {
      for_cells(rows, [=, map = chain.input->view()](Cells<T> at) {
        at.store(rows, map.inverse(at, at(rows)));
      });
    }
    this->pretrained().template layer<Fixed>().origin().add_to(rows);
    this->pretrained().template invert<Fixed>(Rows<T>(rows)).read(Range{0, in.rows}, out);
  }

  // Internal interface, called by the base classes.

  static detail::ChainSettings get_chain_settings() { return {}; }

  void add_head(detail::NetworkBuilder<T>& builder, Random /*random*/) const {
    add_decoders<S::size - 1>(builder);
  }

  void add_loss(Step<T>& step, detail::ParallelNetworkExecutor<T>& executor) const {
    const auto reconstruction = executor.output();
    step.on_rows(reconstruction,
                 [=, x = executor.value(0), deltas = executor.output_gradient()](Cells<T> at) {
                   const auto error = at(reconstruction) - at(x);
                   at.store(deltas, error * T{2});
                   return error * error;
                 });
  }

 private:
  // Appends the decoders of layer `I` and the layers below it.
  template <Index I>
  void add_decoders(detail::NetworkBuilder<T>& builder) const {
    auto& layer = this->stack().template layer<I>();
    detail::Rescale<T> after(layer.inputs());
    if constexpr (detail::Wired<detail::LayerAt<S, I>>) {
      const auto wiring = layer.wiring();
      using Down = detail::MeanOf<typename decltype(wiring)::Visible>::type;
      const auto weights = builder.add_zero_dense(text(I, ".decoder"), layer.inputs(),
                                                  !this->options().frozen.contains(I));
      detail::copy_transposed(wiring.decoder, weights.matrix);
      detail::copy(wiring.visible_bias, weights.bias);
      builder.add(detail::AnyActivation<T>(Down{}));
      after.then_inverse(wiring.target);
    } else {
      builder.add_affine(layer.inputs(), [&](auto in, auto out) { layer.decode_block(in, out); });
    }
    // The error is measured after input scaling, so that learning rates are independent of the
    // data's scale.
    if (I == Fixed && builder.chain.input) after.then(*builder.chain.input);
    builder.add(after);
    if constexpr (I > Fixed) add_decoders<I - 1>(builder);
  }
};

template <class S>
DeepAutoencoder(S, DeepAutoencoderOptions<Adam> = {}) -> DeepAutoencoder<S>;

}  // namespace layerwise::inline LAYERWISE_ABI
