#pragma once

#include <optional>
#include <vector>

#include "layerwise/layers/networks/network_owner.hpp"
#include "layerwise/layers/networks/self_supervised_options.hpp"
#include "layerwise/model/simple/layer.hpp"
#include "layerwise/network/distortions.hpp"
#include "layerwise/network/subnetwork.hpp"
#include "layerwise/policies/choice.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail {

template <Real T>
struct EncoderAndHead {
  Subnetwork<T> encoder, head;
};

}  // namespace detail

/// The Batch of an Objective: the rows, their augmented views, and the networks.
template <Real T>
class ViewBatch : public Batch<T> {
 public:
  /// `views` stacks each view of all rows. `teacher` is null if the objective has none.
  ViewBatch(const Batch<T>& batch, const Variable& rows, const Variable& views,
            const detail::EncoderAndHead<T>& student, const detail::EncoderAndHead<T>* teacher)
      : Batch<T>(batch), rows_(rows), views_(views), student_(student), teacher_(teacher) {}

  ImageShape image() const { return student_.encoder.input_shape(); }

  /// Returns the scaled rows, without augmentation.
  Variable get_input() const { return rows_; }

  /// Returns augmented view `index` of each row.
  Variable get_view(Index index) const { return select_view(views_, index); }

  /// Returns the head's output for the encoder's output for view `index`. All views pass through
  /// the networks as one batch.
  Variable get_embedding(Index index) {
    if (!embeddings_) embeddings_ = apply_head(apply_encoder(views_));
    return select_view(*embeddings_, index);
  }

  /// As `get_embedding`, by the teacher's networks. Throws Error if the objective has no
  /// `teacher_decay`.
  Variable get_teacher_embedding(Index index) {
    if (teacher_ == nullptr)
      throw Error("get_teacher_embedding: the objective has no member teacher_decay");
    if (!teacher_embeddings_)
      teacher_embeddings_ = teacher_->head.forward(teacher_->encoder.forward(views_, *this), *this);
    return select_view(*teacher_embeddings_, index);
  }

  /// Run one of the student's networks on any rows.
  Variable apply_encoder(const Variable& x) { return student_.encoder.forward(x, *this); }
  Variable apply_head(const Variable& x) { return student_.head.forward(x, *this); }

 private:
  Variable select_view(const Variable& all, Index index) const {
    const Index count = views_.rows() / this->rows();
    if (index < 0 || index >= count)
      throw Error("the view index is ", index, ", but the objective's view_count is ", count);
    return slice_rows(all, {index * this->rows(), (index + 1) * this->rows()});
  }

  Variable rows_, views_;
  std::optional<Variable> embeddings_, teacher_embeddings_;
  const detail::EncoderAndHead<T>& student_;
  const detail::EncoderAndHead<T>* teacher_;
};

/// A self-supervised loss, summed over the rows of the batch. It lists any options in `describe`,
/// and may define:
///
///   teacher_decay: a number, for a teacher that is an exponential moving average of the networks
///   get_feature_count(code_size): how many of the encoder's outputs are features, and the head's
///   input
template <class O, class T = float>
concept Objective = requires(const O& objective, ViewBatch<T>& batch) {
  { O::name() } -> std::convertible_to<std::string>;
  { objective.view_count } -> std::convertible_to<Index>;
  { objective.compute_loss(batch) } -> std::convertible_to<Variable>;
};

namespace detail {

template <class Goal, class Encoder, class Head, class Views, class Rule>
struct SelfSupervisedSetup : SelfSupervisedOptions<Rule> {
  Goal objective{};
  Encoder network{};
  Head head{};
  Views distortions{};

  void describe(Fields& fields) {
    SelfSupervisedOptions<Rule>::describe(fields);
    fields.part("objective", objective);
    fields.part("network", network);
    fields.part("head", head);
    fields.part("distortions", distortions);
  }
};

}  // namespace detail

/// Trains an encoder and a head on an Objective over augmented views. The features are the
/// encoder's output. `More` may name an update rule, and `double`.
template <class Goal, NetworkPart Encoder, NetworkPart Head, class Views, RuleOrPrecision... More>
  requires Objective<Goal, detail::RealAmong<More...>>
class SelfSupervised
    : public detail::NetworkOwner<SimpleLayer<
          SelfSupervised<Goal, Encoder, Head, Views, More...>,
          detail::SelfSupervisedSetup<Goal, Encoder, Head, Views, detail::RuleAmong<More...>>,
          detail::RealAmong<More...>>> {
  using T = detail::RealAmong<More...>;
  using Rule = detail::RuleAmong<More...>;
  using Setup = detail::SelfSupervisedSetup<Goal, Encoder, Head, Views, Rule>;
  using Base = detail::NetworkOwner<SimpleLayer<SelfSupervised, Setup, T>>;
  static constexpr bool has_teacher = requires(const Goal& objective) { objective.teacher_decay; };

 public:
  using Base::Base;
  using Base::options;

  SelfSupervised() = default;
  SelfSupervised(const Goal& objective, const Encoder& encoder, const Head& head,
                 const Views& distortions, const SelfSupervisedOptions<Rule>& config = {})
      : Base(Setup{config, objective, encoder, head, distortions}) {}

  static std::string name() {
    return text("SelfSupervised<", Goal::name(), ", ", Encoder::name(), ", ", Head::name(), ", ",
                Views::name(), detail::unless_default<Rule, Adam>(),
                detail::unless_default<T, float>(), '>');
  }

  Index outputs() const { return output_shape().size(); }

  /// Returns the shape of the features as an image, in CHW order.
  ImageShape output_shape() const {
    const ImageShape code = student_.encoder.output_shape();
    if constexpr (requires { options().objective.get_feature_count(code.size()); }) {
      return {options().objective.get_feature_count(code.size()), 1, 1};
    }
    return code;
  }

  // Internal interface, called by the base classes.

  static constexpr bool needs_whole_batch = true;
  // The loss is noisy, and with a teacher its target moves.
  static constexpr double loss_slack = 0.1;
  static bool loss_may_rise() { return has_teacher; }
  double highest_rate() const { return Base::highest_rate() / 3; }
  bool ignores_offsets() const { return !options().image && !this->has_initial_weights(); }

  detail::NetworkView<T> get_network() {
    auto& chain = student_.encoder.get_chain();
    return {chain, chain.size(), this->input_map(), batches_seen_};
  }

  double work_per_row(const Rows<T>& x) const {
    return double(options().objective.view_count) * Base::work_per_row(x);
  }

  void list_parameters(ParameterList<T>& list) {
    const ImageShape image = detail::get_input_shape(options(), this->inputs());
    list.add("network", student_.encoder, options().network, image);
    list.add("head", student_.head, options().head, output_shape());
    if constexpr (has_teacher) {
      teacher_.encoder.disable_gradients();
      teacher_.head.disable_gradients();
      list.add("teacher.network", teacher_.encoder, options().network, image);
      list.add("teacher.head", teacher_.head, options().head, output_shape());
    }
  }

  detail::ColumnMap<T> fit_input_map(const Rows<T>& x) {
    const detail::NetworkInput<T> input(x, student_.encoder.input_shape(),
                                        this->get_initial_input_map());
    detail::copy(input.extremes(), extremes_.resize(2, x.cols()));
    return input.map();
  }

  void describe_fixed(Fields& fields) {
    fields.state("extremes", extremes_, {2, this->inputs()});
    fields.learned("batches_seen", batches_seen_, at_least(0).at_most(1e18));
  }

  void initialize(Random /*random*/) {
    batches_seen_ = this->copy_initial_weights(student_.encoder.get_chain());
    update_teacher(0);
  }

  void descend(Step<T>& step, Base::Workspace& work, const Update<T>& update) {
    Base::descend(step, work, update);
    ++batches_seen_;
  }

  void constrain() {
    if constexpr (has_teacher) update_teacher(options().objective.teacher_decay);
  }

  Variable encode(const Variable& x, Batch<T>& batch) const {
    return slice_cols(student_.encoder.forward(x, batch), {0, outputs()});
  }

  Variable compute_loss(const Variable& x, Batch<T>& batch) const {
    ViewBatch<T> views(batch, x, make_views(x, batch), student_, has_teacher ? &teacher_ : nullptr);
    return options().objective.compute_loss(views);
  }

 private:
  void update_teacher([[maybe_unused]] double decay) {
    if constexpr (has_teacher) {
      teacher_.encoder.track(student_.encoder, decay);
      teacher_.head.track(student_.head, decay);
    }
  }

  Variable make_views(const Variable& x, Batch<T>& batch) const {
    const Index count = options().objective.view_count;
    if (count < 1)
      throw InvalidOption(Goal::name(), ": view_count is ", count, "; allowed: at least 1");
    if (count == 1 && std::same_as<Views, Distortions<>>) return x;
    Tape<T>& tape = batch.get_tape();
    const auto rows = tape.evaluate(x);
    const auto views = tape.allocate({count * rows.rows, rows.cols});
    tape.backend().map_rows(views.rows, [&, random = batch.get_random()](Range range) {
      detail::AugmentationBuffer<T> buffer(student_.encoder.input_shape());
      for (Index view = range.begin; view < range.end; ++view) {
        const Index row = view % rows.rows;
        options().distortions.apply(rows, row, extremes_.view(), random.fork(view),
                                    random.fork(-1 - row), buffer, views.row(view));
      }
    });
    return tape.view_block(views);
  }

  detail::EncoderAndHead<T> student_, teacher_;
  Buffer<T> extremes_;  // of the scaled columns: the minima, then the maxima
  Index batches_seen_ = 0;
};

template <class Goal, class Encoder, class Head, class Views>
SelfSupervised(Goal, Encoder, Head, Views, SelfSupervisedOptions<> = {})
    -> SelfSupervised<Goal, Encoder, Head, Views>;

}  // namespace layerwise::inline LAYERWISE_ABI
