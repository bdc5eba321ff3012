<?php
/**
 * The notices of the classic editor and of the list of posts.
 *
 * @package sitemend
 */

/**
 * Shows the findings on the text in the editor, and why a publication was refused.
 */
final class Sitemend_Classic_Notice {
	/**
	 * Keeps a refusal for the page that the browser is sent to.
	 *
	 * @param int   $id     The post's number.
	 * @param array $errors The findings that refused it.
	 */
	public static function remember_refusal( int $id, array $errors ): void {
		set_transient( self::transient(), array( $id => $errors ) + self::refusals(), 5 * MINUTE_IN_SECONDS );
	}

	/**
	 * Prints the notice above the classic editor, and puts the user's held text into its fields.
	 *
	 * @param WP_Post $shown The post that the form is about to be drawn from.
	 */
	public static function show_in_editor( $shown ): void {
		$stored = get_post( $shown->ID );
		if ( 'auto-draft' === $stored->post_status || ! Sitemend_Draft::is_checked_type( $stored->post_type ) ) {
			return;
		}
		$held    = Sitemend_Held_Text::of( $stored );
		$changes = $held && $held['is_current'] ? $held['columns'] : array();
		foreach ( $changes as $column => $text ) {
			$shown->$column = sanitize_post_field( $column, $text, $stored->ID, 'edit' );
		}
		$errors = self::take_refusals( array( $stored->ID ) )[ $stored->ID ] ?? array();
		if ( $errors ) {
			$heading = $changes ? __( 'Your new text was not published. Correct these errors, and save it again.', 'sitemend' )
				: __( 'This was saved, but not published. Correct these errors, and publish it again.', 'sitemend' );
			self::print_notice( 'error', $heading, self::list_of( $errors ) );
		} else {
			self::show_findings( new Sitemend_Draft( $stored, $changes ) );
		}
		if ( $held ) {
			self::show_held_text( $stored->ID, $held );
		}
	}

	/**
	 * Prints why a bulk edit has left some posts as they were.
	 */
	public static function show_in_list(): void {
		if ( 'edit' !== ( get_current_screen()->base ?? '' ) ) {
			return;
		}
		foreach ( self::take_refusals( array_keys( self::refusals() ) ) as $id => $errors ) {
			if ( current_user_can( 'edit_post', $id ) ) {
				/* translators: %s: a post's title. */
				self::print_notice( 'error', sprintf( __( '“%s” was not published.', 'sitemend' ), get_post( $id )->post_title ), self::list_of( $errors ) );
			}
		}
	}

	/**
	 * Prints what the daemon finds, if it finds anything.
	 *
	 * @param Sitemend_Draft $draft The text in the editor.
	 */
	private static function show_findings( Sitemend_Draft $draft ): void {
		if ( '' === Sitemend_Daemon::address() ) {
			return;
		}
		$findings = Sitemend_Post_Lint::run( $draft, Sitemend_Post_Lint::SECONDS )['findings'] ?? null;
		if ( null === $findings ) {
			self::print_notice( 'info', __( 'sitemend could not check this text just now.', 'sitemend' ), '' );
		} elseif ( in_array( true, array_column( $findings, 'refuses' ), true ) ) {
			self::print_notice( 'warning', __( 'sitemend found errors that must be corrected before this is published.', 'sitemend' ), self::list_of( $findings ) );
		} elseif ( $findings ) {
			self::print_notice( 'warning', __( 'sitemend found something to correct in the saved text.', 'sitemend' ), self::list_of( $findings ) );
		}
	}

	/**
	 * Says where the user's refused update is. It is not put into the form if that would overwrite a later edit.
	 *
	 * @param int   $id   The post's number.
	 * @param array $held The held text.
	 */
	private static function show_held_text( int $id, array $held ): void {
		$html = '<p><a href="' . esc_url( Sitemend_Held_Text::discard_address( $id ) ) . '">' . esc_html__( 'Discard my version', 'sitemend' ) . '</a></p>';
		if ( $held['is_current'] ) {
			$html .= '<input type="hidden" name="' . Sitemend_Held_Text::FORM_FIELD . '" value="1">';
			self::print_notice( 'info', __( 'The editor below holds your version. The post itself still has the earlier text.', 'sitemend' ), $html );
			return;
		}
		$copy = sprintf(
			'<textarea class="large-text" rows="6" readonly aria-label="%s">%s</textarea>',
			esc_attr__( 'Your version', 'sitemend' ),
			esc_textarea( implode( "\n\n", array_filter( $held['columns'] ) ) )
		);
		self::print_notice( 'info', __( 'The post has changed since your update was refused. Copy what you need from your version:', 'sitemend' ), $copy . $html );
	}

	/**
	 * Draws findings as a list.
	 *
	 * @param array $findings The findings.
	 */
	private static function list_of( array $findings ): string {
		$items = '';
		foreach ( $findings as $finding ) {
			$label = 'error' === $finding['severity'] ? __( 'Error', 'sitemend' ) : __( 'Warning', 'sitemend' );
			$label = $finding['old'] ? __( 'Published already', 'sitemend' ) : $label;
			// The finding may be an entity that is escaped twice, which esc_html() would show as escaped once.
			$items .= '<li><strong>' . esc_html( $label ) . '.</strong> ' . esc_textarea( Sitemend_Finding_Text::line( $finding ) ) . '</li>';
		}
		return "<ul class=\"ul-disc\" style=\"overflow-wrap: anywhere\">$items</ul>";
	}

	/**
	 * Prints a notice.
	 *
	 * @param string $kind    One of `error`, `warning` and `info`.
	 * @param string $heading Its first line, as plain text.
	 * @param string $html    The rest, which is escaped already.
	 */
	private static function print_notice( string $kind, string $heading, string $html ): void {
		// WordPress would move a notice that is not `inline` out of the editor's form.
		$place = doing_action( 'edit_form_top' ) ? 'inline' : '';
		printf( '<div class="notice notice-%s %s sitemend-notice"><p><strong>%s</strong></p>%s</div>', $kind, $place, esc_html( $heading ), $html );
	}

	/**
	 * Returns the refusals of these posts, which are shown only once.
	 *
	 * @param int[] $ids The posts' numbers.
	 */
	private static function take_refusals( array $ids ): array {
		$taken = wp_array_slice_assoc( self::refusals(), $ids );
		if ( $taken ) {
			set_transient( self::transient(), array_diff_key( self::refusals(), $taken ), 5 * MINUTE_IN_SECONDS );
		}
		return $taken;
	}

	/**
	 * Returns the refusals that the current user has not been shown, by post.
	 */
	private static function refusals(): array {
		return get_transient( self::transient() ) ?: array();
	}

	/**
	 * Returns the name under which those are kept.
	 */
	private static function transient(): string {
		return 'sitemend_refusals_' . get_current_user_id();
	}
}
